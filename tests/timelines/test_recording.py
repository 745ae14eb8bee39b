"""`wb.timeline` on each device."""

import gc
import inspect
import threading
import weakref

import pytest

import workbench as wb
from workbench import errors
from workbench.model.results.events import EventKind
from workbench.profiling.timelines import torch_ops


def line():
    return inspect.currentframe().f_back.f_lineno


def test_it_has_every_launch_with_its_line_and_runs_the_code_once(cmd, device):
    with wb.capture() as graph:
        cmd.launch()
        cmd.launch()
    cmd.launch()
    once = wb.to_numpy(cmd.args["y"])
    with wb.timeline() as timeline:
        cmd.launch()
        first = line() - 1
        graph.launch()
        thread = threading.Thread(target=lambda: cmd.launch())
        thread.start()
        thread.join()
    frame = timeline.to_frame()
    assert frame.name.tolist() == ["saxpy"] * 4
    assert (frame.line - first).tolist() == [0, 2, 2, 3]
    assert (frame.file[0], frame.block[0]) == (__file__, cmd.bounds.block)
    assert (frame.start + frame.time).max() <= timeline.duration + 1e-12
    assert timeline.kernels[["calls", "share"]].to_numpy().tolist() == [[4, 1]]
    assert timeline.verdict.startswith("Emulated") == device.emulated == frame.emulated.all()
    assert wb.to_numpy(cmd.args["y"]) == pytest.approx(5 * once)


def test_a_launchs_arrays_are_put_back_and_the_copies_left_out(cmd):
    timeline = wb.timeline(cmd, lines=False)
    assert (timeline.to_frame().kind.tolist(), timeline.groups["lines"]) == (["kernel"], ())
    assert not wb.to_numpy(cmd.args["y"]).any()


def test_it_keeps_no_array_alive(xp):
    arrays = [xp.ones(100, "f4"), xp.ones(100, "f4")]
    alive = weakref.ref(arrays[0])
    timeline = wb.timeline(lambda: wb.copy(*arrays))
    arrays.clear()
    gc.collect()
    assert (alive(), timeline.to_frame()["bytes"].tolist()) == (None, [400])


def test_an_error_comes_out_and_the_next_recording_works(cmd):
    with pytest.raises(ZeroDivisionError), wb.timeline() as failed:
        cmd.launch(1 / 0)
    with pytest.raises(errors.ArgumentValueError, match="no contents until its with block ends"):
        failed.to_frame()
    with pytest.raises(errors.DeviceError, match="recording already"):
        wb.timeline(lambda: wb.timeline(cmd.launch))
    with pytest.raises(errors.CaptureError, match="wb.timeline"), wb.capture():
        wb.timeline(cmd.launch)
    empty = wb.timeline(lambda: None)
    assert (empty.verdict[:7], len(empty.to_frame()), len(empty.kernels)) == ("No work", 0, 0)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"work": 3.5}, "Pass the function itself"),
        ({"ops": "no"}, "True or False"),
        ({"work": lambda: (yield)}, "would not run"),
    ],
)
def test_bad_arguments_are_named(arguments, words):
    with pytest.raises(errors.ArgumentTypeError, match=words):
        wb.timeline(**arguments)


def test_too_many_events_are_refused(monkeypatch):
    monkeypatch.setattr("workbench.devices.cpu.tracer.MAX_EVENTS", 2)
    x = wb.set_device("cpu").xp.zeros(4)
    with pytest.raises(errors.DeviceError, match="limit of 2 events"):
        wb.timeline(lambda: [wb.fill(x, n) for n in range(3)])


@pytest.mark.gpu
@pytest.mark.torch
def test_torchs_profiler_before_during_and_after():
    import torch

    wb.set_device("cuda")
    x = torch.ones(1 << 26, device="cuda")

    def theirs():
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as recorded:
            x.mul_(1)
            torch.cuda.synchronize()
        return 1e-6 * max(each.device_time for each in recorded.key_averages())

    # It stays subscribed only the first time, but leaves its clock each time.
    for _ in range(3):
        time, ours = theirs(), wb.timeline(lambda: x.mul_(1), ops=True).to_frame()
        assert ours.time.tolist() == [pytest.approx(time, rel=0.1)]
    with pytest.raises(errors.DeviceError, match="wb.timeline is recording"):
        wb.timeline(theirs)


@pytest.mark.torch
def test_ops_of_any_thread_have_their_shapes_and_labels_are_ranges():
    import torch

    x, found = torch.ones(2, 3), []
    with torch_ops.recorded(torch_ops.observer(), found), torch.profiler.record_function("label"):
        (thread := threading.Thread(target=lambda: x.t() @ x)).start()
        thread.join()
    rows, texts = found[0]
    seen = {(EventKind(r["kind"]).name, texts[r["name"]], texts[r["shapes"]]) for r in rows}
    assert {("OP", "aten::mm", "[3, 2], [2, 3]"), ("RANGE", "label", "")} <= seen
    assert len(set(rows["track"].tolist())) == 2


@pytest.mark.gpu
@pytest.mark.torch
def test_a_step_has_its_ops_its_lines_in_backward_and_ranges_that_were_warmed_up():
    import cupyx.profiler
    import torch

    wb.set_device("cuda")
    x = torch.ones(64, 32, device="cuda", requires_grad=True)

    def step():
        with torch.cuda.nvtx.range("forward"), cupyx.profiler.time_range("inner"):
            loss = (x @ x.T).sum()
        loss.backward()
        return line() - 1

    last = step()
    timeline = wb.timeline(step)
    (rows, texts), products = timeline.events, timeline.to_frame().query("op == 'aten::mm'")
    assert (products.shapes.iloc[0], products.line.iloc[0]) == ("[64, 32], [32, 64]", last - 1)
    assert set(products.line) == {last - 1, last}
    assert [texts[n] for n in rows["name"][rows["kind"] == EventKind.RANGE]] == ["forward", "inner"]


@pytest.mark.gpu
@pytest.mark.torch
@pytest.mark.triton
def test_the_kernels_in_torch_compiles_graphs_are_seen():
    import torch

    wb.set_device("cuda")
    x = torch.ones(1000, device="cuda")
    compiled = torch.compile(lambda x: x.sin() * 2, mode="reduce-overhead")
    for _ in range(4):
        compiled(x)
    timeline = wb.timeline(lambda: compiled(x))
    assert any(name.startswith("triton_poi") for name in timeline.kernels.name)
    assert "cuGraphLaunch" in timeline.events.texts
