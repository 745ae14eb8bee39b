"""Capture, its modes, edits in place, and what a graph keeps alive."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sources import SAXPY, SHAPE, factor, gpu_only, listed, marked, needs_clusters

import workbench as wb
from workbench import errors

Mode = wb.CaptureMode


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def captured(*launches):
    with wb.capture() as graph:
        for launch in launches:
            launch.launch()
    return graph


def assert_all_works(cmd):
    before = factor(cmd)
    cmd.launch()
    captured(cmd).launch()
    assert factor(cmd) == before + 4


@pytest.mark.parametrize("mode", Mode)
def test_nothing_runs_until_the_graph_is_launched(cmd, xp, mode):
    result = xp.zeros(1000, np.float32)
    wb.capture_begin(mode)
    wb.fill(cmd.args["y"], 0)
    cmd.launch()
    cmd.set_param_by_name("a", 10.0)
    cmd.launch()
    wb.copy(result, cmd.args["y"])
    graph = wb.capture_end()
    assert (factor(cmd), graph.mode) == (0, mode)
    graph.launch()
    graph.launch()
    assert listed(result)[1] == factor(cmd) == 12
    assert graph.to_frame().kind.tolist() == ["fill", "kernel", "kernel", "copy"]


def test_nodes_are_edited_in_place_and_apart_from_their_launch(cmd, xp):
    graph = captured(cmd, cmd)
    first, second = graph.nodes
    first.set_param_by_name("a", 3.0)
    second.set_param_at_index(0, 4.0)
    cmd.set_param_by_name("a", 100.0)
    graph.launch()
    assert factor(cmd) == 7
    other = xp.zeros(1000, np.float32)
    second.set_params({"y": other, "n": 500})
    second.set_config(wb.Config({}, num_warps=1))
    second.set_dim(64)
    graph.launch()
    assert (factor(cmd), listed(other)[63:65]) == (10, [252, 0])


def test_an_empty_node_can_be_given_work_and_lose_it(cmd):
    cmd.set_dim(0)
    graph = captured(cmd)
    results = []
    for size in (None, 1000, 0, 1000):
        if size is not None:
            graph.nodes[0].set_dim(size)
        graph.launch()
        results.append(factor(cmd))
    assert results == [0, 2, 2, 4]


def test_a_node_runs_with_its_new_cluster_size(cmd, device, xp):
    needs_clusters(device)
    out = xp.zeros(3, np.int32)
    empty = wb.launch(cmd.kernel, 0, list(cmd.args.values()), record_cmd=True)
    graph = captured(wb.launch(wb.kernel(SHAPE), 2048, [out], record_cmd=True), cmd, empty)
    node = graph.nodes[0]
    graph.nodes[1].set_param_by_name("a", 1.0)
    for size, blocks in ((2, 8), (4, 12), (3, 9), (1, 7)):
        node.cluster_dim = 1
        node.set_dim(256 * blocks)
        node.cluster_dim = size
        graph.launch()
        assert listed(out) == [blocks, 256, size]
    assert factor(cmd) == 4


def test_a_node_takes_new_code_and_more_shared_memory(device, xp):
    source = """__global__ void k(int* x, int at) {
        extern __shared__ volatile int s[]; s[at] = VALUE; *x = s[at];
    }"""
    x = xp.zeros(1, np.int32)
    kernel = wb.kernel(source, defines={"VALUE": 1})
    graph = captured(wb.launch(kernel, 1, [x, 0], block_dim=1, shared_mem=4, record_cmd=True))
    node = graph.nodes[0]
    node.shared_mem = 60_000
    node.set_param_by_name("at", 14_999)
    graph.launch()
    assert listed(x) == [1]
    node.set_config(wb.Config({"VALUE": 2}))
    graph.launch()
    assert listed(x) == [2]


ALLOCATION_SURVIVES = {
    (Mode.GLOBAL, "own"): False,
    (Mode.GLOBAL, "other"): False,
    (Mode.THREAD_LOCAL, "own"): False,
    (Mode.THREAD_LOCAL, "other"): True,
    (Mode.RELAXED, "own"): True,
    (Mode.RELAXED, "other"): True,
}


@pytest.mark.parametrize(("mode", "thread"), ALLOCATION_SURVIVES)
@pytest.mark.parametrize("call", ["allocate", "synchronize"])
def test_the_modes_decide_which_unsafe_calls_invalidate(cmd, device, mode, thread, call):
    action = device.synchronize if call == "synchronize" else lambda: device.allocate(16)
    attempt = action if thread == "own" else lambda: in_another_thread(action)
    wb.capture_begin(mode)
    cmd.launch()
    if call == "allocate" and ALLOCATION_SURVIVES[mode, thread]:
        assert attempt().shape == (16,)
        wb.capture_end().launch()
        assert factor(cmd) == 2
    else:
        with pytest.raises(errors.CaptureError, match="not allowed"):
            attempt()
        with pytest.raises(errors.CaptureError, match="invalidated"):
            cmd.launch()
        with pytest.raises(errors.CaptureError, match="allocate|Synchronizing"):
            wb.capture_end()
        assert factor(cmd) == 0
    assert_all_works(cmd)


def test_synchronizing_the_captured_stream_invalidates(cmd, device):
    stream = device.create_stream()
    wb.capture_begin(Mode.RELAXED, stream)
    with pytest.raises(RuntimeError, match="(?i)captur"):
        stream.synchronize()
    with pytest.raises(errors.CaptureError):
        wb.capture_end()
    assert_all_works(cmd)


def test_an_exception_surfaces_as_itself(cmd):
    with pytest.raises(ZeroDivisionError), wb.capture() as graph:
        cmd.launch(cmd.launch() or 1 / 0)
    with pytest.raises(errors.CaptureError, match="capture failed"):
        graph.launch()
    assert factor(cmd) == 0
    assert_all_works(cmd)


def test_reading_to_the_host_says_so(cmd):
    with pytest.raises(errors.CaptureError, match="Reading an array to the host"), wb.capture():
        wb.to_numpy(cmd.args["y"])
    assert_all_works(cmd)


def test_misuse_is_refused_and_the_capture_is_unharmed(cmd, device):
    stray = device.create_stream()
    with pytest.raises(errors.CaptureError, match="not capturing"):
        wb.capture_end()
    with pytest.raises(errors.ArgumentValueError, match="THREAD_LOCAL"):
        wb.capture_begin("relaxed")
    with wb.capture(Mode.GLOBAL) as graph:
        for attempt, message in [
            (wb.capture_begin, "do not nest"),
            (graph.launch, "not ended"),
            (graph.close, "before its capture has ended"),
            (lambda: cmd.launch(stray), "not being captured"),
            (lambda: wb.measure(cmd), "unharmed"),
            (lambda: in_another_thread(lambda: wb.tune(cmd, [wb.Config()])), "unharmed"),
        ]:
            with pytest.raises(errors.CaptureError, match=message):
                attempt()
        cmd.launch()
    graph.launch()
    assert factor(cmd) == 2


def test_a_capture_waits_for_a_measurement_in_another_thread(cmd):
    measuring = threading.Event()
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: measuring.set()))
    with ThreadPoolExecutor(1) as pool:
        timing = pool.submit(wb.measure, cmd)
        measuring.wait()
        with wb.capture() as graph:
            assert timing.result().samples
            cmd.launch()
    graph.launch()
    assert factor(cmd) == 2


def test_a_dead_threads_capture_can_be_discarded(cmd):
    in_another_thread(wb.capture_begin)
    with pytest.raises(errors.CaptureError, match="thread has ended"):
        wb.capture_end()
    assert_all_works(cmd)


def test_the_capturing_stream_comes_before_a_recorded_one(cmd, device):
    mine, recorded = device.create_stream(), device.create_stream()
    device.synchronize()
    launch = wb.launch(cmd.kernel, 1000, list(cmd.args.values()), stream=recorded, record_cmd=True)
    with wb.capture(stream=mine) as graph:
        launch.launch()
        launch.launch(mine)
    graph.launch(recorded)
    assert (len(graph.nodes), factor(cmd)) == (2, 4)


def test_another_threads_launch_runs_and_is_not_captured(cmd, device):
    stream = device.create_stream()
    device.synchronize()
    with wb.capture() as graph:
        in_another_thread(lambda: cmd.launch(stream))
    assert (graph.nodes, factor(cmd)) == ((), 2)
    graph.launch()
    in_another_thread(captured(cmd).launch)
    assert factor(cmd) == 4


@marked(gpu_only)
def test_another_thread_cannot_use_the_default_stream_meanwhile(cmd):
    wb.capture_begin()
    with pytest.raises(errors.CaptureError, match="legacy stream"):
        in_another_thread(cmd.launch)
    with pytest.raises(errors.CaptureError, match="Other threads need streams of their own"):
        wb.capture_end()
    assert_all_works(cmd)


@pytest.mark.parametrize(
    "steps",
    [
        "y += 1; run()",
        "run(); y += 1",
        "run(); y[500:][:1] = 7; run()",
        "y += 1; run(); y -= 1",
        "wb.fill(y, 3); y *= 2; y += 1",
    ],
)
@pytest.mark.parametrize("launched_before", [False, True])
def test_an_array_operation_is_replayed_or_refused(saxpy, device, xp, steps, launched_before):
    x, y = xp.ones(1000, np.float32), xp.zeros(1000, np.float32)
    names = {"run": lambda: saxpy[4](2.0, x, y, 1000), "y": y, "wb": wb}
    if launched_before:
        names["run"]()
    if device.emulated:
        with (
            pytest.raises(errors.CaptureError, match="changed by host code"),
            wb.capture() as graph,
        ):
            exec(steps, names)
        with pytest.raises(errors.CaptureError, match="capture failed"):
            graph.launch()
        return
    start = y.copy()
    with wb.capture() as graph:
        exec(steps, names)
    graph.launch()
    replayed, y[:] = listed(y), start
    exec(steps, names)
    assert replayed == listed(y)


def test_host_code_may_change_arrays_that_no_node_uses(cmd):
    counts = np.zeros(2)
    with wb.capture() as graph:
        cmd.launch()
        counts += 1
    graph.launch()
    assert (factor(cmd), counts[0]) == (2, 1)


def test_compiling_and_collecting_do_not_break_a_capture(cmd, device):
    old = [
        captured(wb.launch(wb.kernel(SAXPY + "//old"), 4, [*cmd.args.values()], record_cmd=True))
    ]
    old += [device.allocate(1 << 20), old]
    closed = captured(cmd)
    with wb.capture(Mode.GLOBAL) as graph:
        fresh = wb.kernel(SAXPY + "//new")
        del old
        gc.collect()
        closed.close()
        fresh[4](*cmd.args.values())
    graph.launch()
    assert factor(cmd) == 2


def test_a_graph_owns_its_arrays_and_code_until_closed(device, xp):
    y, temporary = xp.zeros(1000, np.float32), xp.ones(1000, np.float32)
    with wb.capture() as graph:
        wb.kernel(SAXPY)[4](1.0, temporary, y, 1000)
        wb.fill(temporary, 5)
    alive, node = weakref.ref(temporary), graph.nodes[0]
    del temporary
    wb.registry.clear()
    gc.collect()
    newcomer = xp.full(1000, 7, np.float32)
    graph.launch()
    assert (set(listed(y)), set(listed(newcomer))) == ({1}, {7})
    graph.close()
    graph.close()
    for attempt in (
        graph.launch,
        lambda: node.set_param_by_name("a", 9.0),
        lambda: node.set_dim(1),
    ):
        with pytest.raises(errors.CaptureError, match="closed"):
            attempt()
    assert (node.args["a"], node.bounds.size) == (1, 1024)
    node = None
    gc.collect()
    assert alive() is None


def test_a_hook_is_called_first_or_the_capture_is_refused(cmd):
    hook = wb.Config({}, pre_hook=lambda meta: wb.fill(meta["y"], 0))
    hooked = wb.launch(cmd.kernel, 1000, list(cmd.args.values()), config=hook, record_cmd=True)
    graph = captured(hooked, cmd)
    graph.launch()
    graph.launch()
    assert factor(cmd) == 4
    with pytest.raises(errors.CaptureError, match="pre_hook"):
        captured(cmd, hooked)
    with pytest.raises(errors.CaptureError, match="pre_hook"):
        graph.nodes[1].set_config(hook)


def test_a_graph_launched_in_a_capture_joins_it(cmd):
    outer = captured(captured(cmd, cmd), cmd)
    outer.launch()
    assert (len(outer.nodes), factor(cmd)) == (3, 6)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "i8", "c8", "c16"])
def test_fill_and_copy_every_width(xp, dtype):
    a, b = xp.zeros(5, dtype), xp.zeros(5, dtype)
    with wb.capture() as graph:
        wb.fill(a[1:], 1)
        wb.fill(a[:0], 1)
        wb.copy(b, a)
    graph.launch()
    assert listed(b) == [0, 1, 1, 1, 1]


def test_fill_and_copy_refuse_what_would_lose_data(xp):
    a = xp.arange(8, dtype=np.int32)
    for attempt, message in [
        (lambda: wb.fill(a, 2.5), "integer"),
        (lambda: wb.fill(a, 2**40), "holds"),
        (lambda: wb.fill(a[::2], 0), "contiguous"),
        (lambda: wb.copy(a, a.astype("f")), "int32.*float32"),
        (lambda: wb.copy(a, a[:4].copy()), "shape"),
        (lambda: wb.copy(a[1:], a[:-1]), "overlap"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            attempt()
    assert (listed(a), listed(a[::-3])) == (list(range(8)), [7, 4, 1])
