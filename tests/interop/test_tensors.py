"""A tensor can give up its memory while a launch or a graph still points there."""

import pytest
from sources import gpu_only, listed, marked

import workbench as wb
from workbench import errors

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
DOUBLES = list(range(0, 2000, 2))


@pytest.fixture
def cmd(saxpy, tensors):
    return wb.launch(saxpy, 1000, [2.0, tensors[0], tensors[2], 1000], record_cmd=True)


REPLACEMENTS = {
    "data": lambda t: setattr(t, "data", torch.zeros_like(t)),
    "set_": lambda t: t.set_(torch.zeros_like(t)),
    "further along": lambda t: t.set_(t.untyped_storage(), 1000, t.shape),
}


@pytest.mark.parametrize("replace", REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_a_tensor_with_other_memory_is_refused_until_it_is_set_again(cmd, device, replace):
    whole = torch.zeros(2000, device=device.name)
    cmd.set_param_by_name("y", out := whole[:1000])
    with wb.capture() as graph:
        cmd.launch()
    with wb.record() as log:
        cmd.launch()
    whole.zero_()
    replace(out)
    for work, step in ((cmd, cmd), (graph, graph.nodes[0]), (log[0], log[0])):
        step.set_param_by_name("a", 2.0)
        for stream in (None, device.create_stream()):
            with pytest.raises(errors.InvalidLaunchError, match="'y' of 'saxpy'.*other memory"):
                work.launch(stream)
        step.set_param_by_name("y", out.zero_())
        work.launch()
        assert (listed(out), listed(whole[:1000])) == (DOUBLES, [0] * 1000)


def test_direct_launches_follow_a_tensor_to_its_new_memory(saxpy, tensors):
    x, _, out = tensors
    tuned = wb.autotune([wb.Config(num_warps=8)], key=["n"], isolate=False, cache=False)(saxpy)
    for kernel in (saxpy, tuned):
        for _ in range(3):
            old, out.data = out.data, torch.zeros_like(out)
            kernel[4](2.0, x, out, 1000)
            assert (listed(out), old.data_ptr() != out.data_ptr()) == (DOUBLES, True)


def test_a_module_that_was_converted_is_refused(cmd, device):
    module = torch.nn.Linear(1, 1000, device=device.name).requires_grad_(False)
    cmd.set_param_by_name("y", module.bias)
    module.to(torch.float64)
    with pytest.raises(errors.InvalidLaunchError, match=r"'y' of 'saxpy'.*module\.to"):
        cmd.launch()


def test_an_empty_tensor_that_grew_is_refused(cmd, device):
    cmd.set_params({"y": (out := torch.empty(0, device=device.name)), "n": 0})
    out.resize_(1000)
    with pytest.raises(errors.InvalidLaunchError, match="'y' of 'saxpy' has been resized"):
        cmd.launch()


@pytest.mark.warp
def test_another_librarys_array_over_a_tensor_is_refused_too(cmd, tensors):
    import warp

    warp.init()
    cmd.set_param_by_name("y", warp.from_torch(tensors[2])[:1000])
    tensors[2].data = torch.zeros_like(tensors[2])
    with pytest.raises(errors.InvalidLaunchError, match="'y' of 'saxpy'.*other memory"):
        cmd.launch()


@marked(gpu_only)
def test_pytorchs_own_nodes_and_cupys_views_are_refused_too(cmd, xp, tensors):
    x, ones, out = tensors
    with wb.capture() as graph:
        torch.add(x, ones, out=out)
    cmd.set_param_by_name("x", xp.asarray(ones))
    graph.launch()
    assert listed(out) == list(range(1, 1001))
    ones.data = torch.zeros_like(ones)
    for work in (graph, cmd):
        with pytest.raises(errors.InvalidLaunchError, match="other memory"):
            work.launch()


def test_a_resized_tensor_is_refused_until_it_is_set_again(cmd, tensors, tmp_path):
    with wb.capture() as graph:
        cmd.launch()
    out = tensors[2].resize_(1 << 20).zero_()
    for work, step in ((cmd, cmd), (graph, graph.nodes[0])):
        uses = (type(work).launch, wb.measure, lambda work: wb.save(work, tmp_path / "saved"))
        for use in uses:
            with pytest.raises(errors.InvalidLaunchError, match="'y' of 'saxpy' has been resized"):
                use(work)
        step.set_param_by_name("y", out.zero_())
        work.launch()
        assert listed(out[:1000]) == DOUBLES


def test_checks_sweeps_and_panels_keep_away_from_the_freed_memory(cmd, tensors):
    tensors[0].untyped_storage().resize_(0)
    for use in (wb.check, lambda cmd: wb.tune(cmd, wb.Space(num_warps=[1, 2]))):
        with pytest.raises(errors.InvalidLaunchError, match="'x' of 'saxpy' has been resized"):
            use(cmd)
    panel = wb.show(cmd)
    assert "resized or replaced since it was given" in panel.static_copy()["text/html"]
    panel.close()


def test_a_captured_fill_is_refused_too(tensors):
    with wb.capture() as graph:
        wb.fill(tensors[2], 1)
    tensors[2].resize_(1 << 20)
    with pytest.raises(errors.InvalidLaunchError, match="captured fill has been resized"):
        graph.launch()


@marked(gpu_only)
@pytest.mark.parametrize("how", ["recorded", "direct", "graph", "copy"])
def test_work_on_tensors_is_in_order_with_pytorchs_current_stream(saxpy, device, how):
    x, y = (torch.zeros(1000, device=device.name) for _ in range(2))
    cmd = wb.launch(saxpy, 1000, [1.0, x, y, 1000], record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    run = {
        "recorded": cmd.launch,
        "direct": lambda: saxpy[4](1.0, x, y, 1000),
        "graph": graph.launch,
        "copy": lambda: wb.copy(y, x),
    }[how]
    side = torch.cuda.Stream()
    # The first round loads code, which waits for the whole GPU, and the second does not.
    for value in (1, 2):
        device.synchronize()
        with torch.cuda.stream(side):
            torch.cuda._sleep(20_000_000)
            x.fill_(value)
            y.zero_()
            run()
            result = y.clone()
        assert listed(result) == [value] * 1000
