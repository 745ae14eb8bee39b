"""A tensor can give up its memory while a launch or a graph still points there."""

import pytest
from sources import listed

import workbench as wb
from workbench import errors

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
DOUBLES = list(range(0, 2000, 2))


@pytest.fixture
def cmd(saxpy, tensors):
    return wb.launch(saxpy, 1000, [2.0, tensors[0], tensors[2], 1000], record_cmd=True)


def test_the_memory_outlives_a_swap_of_data(cmd, tensors):
    x, _, out = tensors
    x.data = torch.zeros_like(x)
    others = [torch.full_like(x, 9) for _ in range(50)]
    cmd.launch()
    assert (listed(out), listed(others[0])) == (DOUBLES, [9] * 1000)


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
    assert "resized since it was given" in panel._copy()["text/html"]
    panel.close()


def test_a_captured_fill_is_refused_too(tensors):
    with wb.capture() as graph:
        wb.fill(tensors[2], 1)
    tensors[2].resize_(1 << 20)
    with pytest.raises(errors.InvalidLaunchError, match="captured fill has been resized"):
        graph.launch()
