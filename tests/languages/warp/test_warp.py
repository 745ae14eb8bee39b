"""Warp kernels through wb.kernel, and unchanged Warp calls inside wb.record and wb.capture."""

from typing import Any

import numpy as np
import pytest
from sources import gpu_only, listed, marked, needs_clusters, run_python

import workbench as wb
from workbench import errors

wp = pytest.importorskip("warp")
pytestmark = pytest.mark.warp
early_launch = wp.launch


@wp.kernel
def square(a: float, x: wp.array(dtype=float), y: wp.array(dtype=float)):
    i = wp.tid()
    y[i] = a * x[i] * x[i]


@wp.struct
class Body:
    speed: wp.vec3
    steps: wp.int16
    places: wp.array(dtype=wp.vec3)


@wp.kernel(grid_stride=False)
def move(body: Body, turn: wp.mat22, half: wp.float16, table: wp.array2d(dtype=int)):
    i, j = wp.tid()
    table[i, j] = 10 * i + j + int(turn[0, 1]) + int(half)
    if j == 0:
        body.places[i] += body.speed * float(body.steps)


@wp.kernel
def generic(x: wp.array(dtype=Any), by: Any):
    x[wp.tid()] += by


@wp.kernel
def row_sums(rows: wp.array2d(dtype=float), out: wp.array(dtype=float)):
    i = wp.tid()
    wp.tile_store(out, wp.tile_sum(wp.tile_load(rows[i], shape=64)), offset=i)


@wp.kernel
def gather(x: wp.indexedarray(dtype=float), out: wp.array(dtype=float)):
    out[wp.tid()] = x[wp.tid()]


SQUARES = [2 * i * i for i in range(1024)]


@pytest.fixture
def pair(device):
    with wp.ScopedDevice(device.name):
        x = wp.array(np.arange(1024, dtype="f4"), requires_grad=True)
        yield x, wp.zeros_like(x)


@pytest.fixture
def cmd(pair):
    return wb.launch(wb.kernel(square), 1024, [2.0, *pair], record_cmd=True)


def test_the_packet_has_the_bounds_and_each_arrays_descriptor(cmd, pair):
    x, y = pair
    frame = cmd.packet.to_frame().set_index("name")
    assert frame["offset"].to_dict() == {"dim": 0, "a": 24, "x": 32, "y": 88}
    assert frame["value"]["dim"] == {"shape": (1024,), "size": 1024, "coord_mult": 1}
    assert bytes(cmd.packet)[32:88] == bytes(x.__ctype__())
    assert (frame["value"]["x"]["grad"], cmd.args["y"] is y) == (x.grad.ptr, True)
    assert (cmd.kernel is wb.registry["square"], cmd.bounds.grid, cmd.block_dim) == (
        True,
        (4, 1, 1),
        256,
    )
    cmd.launch()
    assert listed(y) == SQUARES


def test_setters_take_any_librarys_arrays_and_views_and_check_them(cmd, xp):
    wide = xp.zeros(16, "f4")
    cmd.set_params([1.0, xp.arange(8, dtype="f4")[::-1], wide[::2]])
    cmd.set_dim(8)
    cmd.launch()
    assert listed(wide) == [v for i in range(7, -1, -1) for v in (i * i, 0)]
    before = bytes(cmd.packet)
    for change, words in (
        (lambda: cmd.set_param_by_name("x", xp.zeros(8)), "float32 with 1 axis, but got float64"),
        (lambda: cmd.set_param_by_name("x", xp.zeros((2, 4), "f4")), r"float32\[2, 4\]"),
        (lambda: cmd.set_param_by_name("a", "two"), "needs a number"),
        (lambda: cmd.set_dim(2**31 + 1), "32 bits"),
        (lambda: setattr(cmd, "block_dim", 2048), "limit of 1,024"),
    ):
        with pytest.raises(wb.WorkbenchError, match=words):
            change()
    assert bytes(cmd.packet) == before


def test_a_tapes_launches_are_logged_and_its_backward_one_replays(pair):
    x, y = pair
    with wb.record() as log:
        with wp.Tape() as tape:
            early_launch(square, dim=1024, inputs=[2.0, x], outputs=[y])
        tape.backward(grads={y: wp.ones_like(y)})
    forward, backward = log
    assert ([each.adjoint for each in log], listed(y)) == ([False, True], SQUARES)
    halves = backward.packet.to_frame()["half"].tolist()
    assert halves == ["bounds"] + ["forward"] * 3 + ["adjoint"] * 3
    assert backward.args["adj_x"] is x.grad
    y.grad.fill_(1.0)
    backward.launch()
    assert listed(x.grad) == [8 * i for i in range(1024)]
    y.grad.fill_(1.0)
    sweep = wb.tune(backward, wb.Space(block_dim=[64]), progress=False)
    assert (sweep.best.block, forward.kernel is backward.kernel) == ((64, 1, 1), True)


def test_the_adjoint_through_wb_launch(pair):
    x, y = pair
    y.grad.fill_(1.0)
    wb.launch(wb.kernel(square), 1024, [2.0, x], [y], [None, x.grad], [y.grad], adjoint=True)
    assert listed(x.grad) == [4 * i for i in range(1024)]


def test_a_recorded_warp_launch_is_logged_as_it_is_each_time(pair):
    x, y = pair
    other = wp.zeros(1024, dtype=float)
    with wb.record() as log:
        theirs = wp.launch(square, 1024, [2.0, x, y], record_cmd=True)
        theirs.launch()
        wb.launch(wb.kernel(square), 0, [2.0, x, other], record_cmd=True)
        theirs.set_param_by_name("a", 3.0)
        theirs.set_param_at_index_from_ctype(2, other.__ctype__())
        theirs.set_dim(4)
        theirs.launch()
    assert [(each.args["a"], each.bounds.size) for each in log] == [(2, 1024), (3, 4)]
    other.zero_()
    log[1].launch()
    assert (listed(other)[:5], log[1].args["y"] is other) == ([0, 3, 12, 27, 0], True)


def test_structs_vectors_matrices_and_two_axes(pair):
    body, table = Body(), wp.zeros((3, 4), dtype=int)
    body.speed, body.steps, body.places = wp.vec3(1, 2, 3), 2, wp.zeros(3, dtype=wp.vec3)
    given = [body, wp.mat22(0, 100, 0, 0), wp.float16(1000), table]
    theirs = wp.launch(move, (3, 4), given, record_cmd=True)
    cmd = wb.launch(wb.kernel(move), (3, 4), given, record_cmd=True)
    packed = zip(cmd.packet.signature.layout, theirs.params, strict=True)
    assert all(bytes(cmd.packet)[p.offset : p.end] == bytes(raw) for p, raw in packed)
    body.steps = 50
    cmd.launch()
    assert (listed(table)[2], listed(body.places)) == ([1120, 1121, 1122, 1123], [[2, 4, 6]] * 3)
    expected = {"body.places": [[4, 8, 12]] * 3}
    assert wb.tune(cmd, wb.Space(num_warps=[8]), expected=expected, progress=False).best
    with pytest.raises(errors.InvalidLaunchError, match="grid-stride"):
        cmd.max_blocks = 1


def test_generic_kernels_and_indexed_arrays(pair):
    x, y = pair
    whole, kernel = wp.zeros(4, dtype=int), wb.kernel(generic)
    with wb.record() as log:
        wp.launch(generic, 4, [whole, 2])
        wb.launch(kernel, 4, [whole, 3])
        wp.launch(gather, 2, [x[wp.array([7, 3], dtype=int)], y])
    y.zero_()
    log[2].launch()
    assert (listed(whole), listed(y)[:3]) == ([5] * 4, [7, 3, 0])
    assert [each.kernel is kernel for each in log] == [True, True, False]


def test_block_dim_max_blocks_and_cluster_dim_are_tuned(cmd, device, pair):
    needs_clusters(device)
    space = wb.Space(block_dim=[64, 1024], max_blocks=[0, 4], cluster_dim=[1, 2])
    sweep = wb.tune(cmd, space, expected={"y": SQUARES}, prune=False, progress=False)
    grids = [trial.grid[0] if trial.status == "ok" else trial.status for trial in sweep.trials]
    assert grids == [16, 16, 4, 4, 1, "invalid", 1, "invalid"], sweep
    assert any("max_blocks has no effect" in each for each in sweep.warnings) == device.emulated
    cmd.set_config(sweep.trials[3].config)
    cmd.launch()
    assert (cmd.block_dim, cmd.max_blocks, cmd.cluster_dim, listed(pair[1])) == (64, 4, 2, SQUARES)
    cmd.block_dim = 256
    assert (cmd.block_dim, dict(cmd.config.kwargs)) == (256, {"max_blocks": 4, "cluster_dim": 2})
    with pytest.raises(errors.ArgumentValueError, match="Warp has no stages"):
        wb.tune(cmd, wb.Space(num_stages=[1, 2]))


def test_a_tiled_launch_keeps_a_block_for_each_item(pair):
    rows, out = wp.ones((5, 64), dtype=float), wp.zeros(5, dtype=float)
    with wb.record() as log:
        wp.launch_tiled(row_sums, dim=[5], inputs=[rows, out], block_dim=64)
    sweep = wb.tune(log[0], wb.Space(block_dim=[32]), expected={"out": [64] * 5}, progress=False)
    assert (sweep.best.grid, sweep.best.block) == ((5, 1, 1), (32, 1, 1))


def test_so_do_a_recorded_and_a_backward_one(pair, monkeypatch):
    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    rows = wp.ones((5, 64), dtype=float, requires_grad=True)
    out = wp.zeros(5, dtype=float, requires_grad=True)
    call = {"dim": [5], "inputs": [rows], "outputs": [out], "block_dim": 64}
    with wp.Tape() as tape:
        wp.launch_tiled(row_sums, **call)
    recorded = wp.launch_tiled(row_sums, **call, record_cmd=True)
    with wb.record() as log:
        recorded.launch()
        tape.backward(grads={out: wp.ones_like(out)})
    for array in (out, rows.grad):
        array.zero_()
    out.grad.fill_(2.0)
    for step in log:
        step.block_dim = 32
        step.launch()
    assert (listed(out), rows.grad.numpy().tolist()) == ([64] * 5, [[2] * 64] * 5)


@wp.func
def halved(value: float):
    return value / 2.0


@wp.kernel
def lanes(out: wp.array2d(dtype=float)):
    i, lane = wp.tid()
    out[i, lane] = halved(float(wp.block_dim()))


def test_a_launch_that_may_have_been_tiled_keeps_its_block(pair, monkeypatch):
    monkeypatch.setattr(wp.config, "enable_cpu_blocks", True)
    out = wp.zeros((2, 64), dtype=float)
    recorded = wp.launch_tiled(lanes, dim=[2], inputs=[out], block_dim=64, record_cmd=True)
    with wb.record() as log:
        recorded.launch()
    with pytest.raises(errors.InvalidLaunchError, match="whether this launch was tiled"):
        log[0].block_dim = 32
    out.zero_()
    log[0].launch()
    assert listed(out) == [[32] * 64] * 2


def test_a_hook_in_the_worker_gets_warps_arrays(cmd):
    hooked = wb.Config(pre_hook=lambda meta: meta["x"].fill_(1.0))
    assert wb.tune(cmd, [hooked], expected={"y": [2] * 1024}, progress=False).best


def test_calls_are_captured_as_nodes_that_can_be_edited(pair):
    x, y = pair
    with wb.capture() as graph, wp.Tape() as tape:
        wp.launch(square, 1024, [1.0, x, y])
    assert (listed(y)[2], len(tape.launches)) == (0, 1)
    graph.nodes[0].set_param_by_name("a", 2.0)
    graph.launch()
    assert listed(y) == SQUARES


def test_code_and_registers_for_any_architecture(cmd):
    stages = cmd.ir("sm_80")
    assert ("_cuda_kernel_forward" in stages["cu"], ".target sm_80" in stages["ptx"]) == (
        True,
        True,
    )
    shown = cmd.state.definition.cross_compile("sm_90", cmd.config, False)
    assert 8 <= shown.registers == (cmd.registers or shown.registers)


def test_warp_is_as_it_was_afterwards_and_an_untested_version_is_not_logged(pair, monkeypatch):
    context = wp._src.context

    def wrappable():
        return context.invoke, context.invoke_cpu_blocks, context.runtime.core.wp_cuda_launch_kernel

    before = wrappable()
    with pytest.raises(RuntimeError, match="passed 0 arguments"), wb.record():
        wp.launch(square, 1, [])
    assert wrappable() == before
    monkeypatch.setattr(wp, "__version__", "2.0.0")
    with pytest.warns(wb.WorkbenchWarning, match="Warp 2.0.0"), wb.record() as log:
        wp.launch(square, 1, [1.0, *pair])
    assert len(log) == 0
    with pytest.raises(errors.CaptureError, match="leave out Warp's work.*2.0.0"), wb.capture():
        pytest.fail("the capture began")
    with pytest.raises(errors.DeviceError, match="warp-lang==1.20"):
        wb.kernel(square)


@pytest.mark.parametrize("block", ["record", "capture"])
def test_warp_may_be_imported_and_started_inside_the_block(device, block, tmp_path):
    script = tmp_path / "late.py"
    script.write_text(f"""
import workbench as wb
with wb.{block}() as steps:
    import warp as wp
    @wp.kernel
    def one(x: wp.array(dtype=int)):
        x[0] = 1
    wp.launch(one, 1, [wp.empty(1, dtype=int, device="{device.name}")], device="{device.name}")
print(len(steps.to_frame()))
""")
    program = "import runpy, sys; runpy.run_path(sys.argv[1])"
    done = run_python(program, script, WORKBENCH_DEVICE=device.name)
    assert done.stdout.endswith("\n1\n"), done.stderr


@marked(gpu_only)
@pytest.mark.parametrize("sizes", [{}, {"block_dim": 64, "max_blocks": 3}])
def test_the_log_has_what_warp_gives_the_driver(pair, sizes, monkeypatch):
    core, rows = wp._src.context.runtime.core, wp.ones((5, 64), dtype=float)

    def calls():
        wp.launch(square, 1000, [2.0, *pair], **sizes)
        wp.launch(square, 1000, [2.0, *pair], [], [0.0, *pair], adjoint=True, **sizes)
        wp.launch_tiled(row_sums, dim=[5], inputs=[rows, pair[1]], block_dim=64)

    with wb.record() as log:
        calls()
    entry = core.wp_cuda_launch_kernel
    with wb.capture() as graph, monkeypatch.context() as patch:
        patch.setattr(core, "wp_cuda_launch_kernel", entry)
        calls()

    def facts(step):
        return (
            bytes(step.packet),
            step.bounds.grid,
            step.bounds.block,
            step.shared_mem,
            step.registers,
        )

    assert not any(isinstance(node, wb.Launch) for node in graph.nodes)
    assert list(map(facts, log)) == list(map(facts, graph.nodes))


@marked(gpu_only)
def test_what_warp_allocates_in_a_capture_stays_the_graphs(pair):
    x, y = pair
    stream, allocator = wp.get_stream(), wp.get_device_allocator(x.device)
    with wb.capture() as graph:
        temporary = wp.zeros(1024, dtype=float)
        wp.copy(temporary, x)
        wp.launch(square, 1024, [2.0, temporary, y])
        wp.utils.array_scan(y, temporary)
        del temporary
    assert (wp.get_stream() is stream, wp.get_device_allocator(x.device) is allocator) == (
        True,
        True,
    )
    later = [wp.full(1024, 7.0) for _ in range(4)]
    assert [node.kind for node in graph.nodes][:3] == ["fill", "copy", "kernel"]
    wb.measure(graph)
    assert listed(y)[2] == 0
    for _ in range(2):
        graph.launch()
    assert (listed(y), [set(listed(each)) for each in later]) == (SQUARES, [{7}] * 4)


@marked(gpu_only)
def test_warps_work_on_another_stream_is_not_lost_in_silence(pair):
    side = wp.Stream()
    with wb.capture(), pytest.raises(errors.CaptureError, match="not being captured"):
        wp.launch(square, 8, [2.0, *pair], stream=side)
    escaping = pytest.raises(errors.CaptureError, match="would lack it: cuMem")
    with escaping, wb.capture(), wp.ScopedStream(side, sync_enter=False):
        pair[1].zero_()


def test_a_backward_launch_does_not_write_a_gradient_that_was_replaced(pair):
    x, y = pair
    kernel, given = wb.kernel(square), {"dim": 1024, "inputs": [2.0, x, y], "record_cmd": True}
    forward = wb.launch(kernel, **given)
    backward = wb.launch(kernel, **given, adj_inputs=[None] * 3, adjoint=True)
    y.grad = wp.ones_like(y, requires_grad=False)
    forward.launch()
    with pytest.raises(errors.InvalidLaunchError, match="'y' of .* has another grad"):
        backward.launch()
    backward.set_param_by_name("y", y)
    backward.launch()
    assert listed(x.grad)[:3] == [0, 4, 8]


def test_a_launch_that_a_tape_would_miss_is_refused(pair, xp):
    kernel, plain = wb.kernel(square), [xp.ones(4, "f4"), xp.zeros(4, "f4")]
    with wp.Tape():
        wb.launch(kernel, 4, [2.0, *plain])
        with pytest.raises(errors.InvalidLaunchError, match="not put on a wp.Tape.*wp.launch"):
            wb.launch(kernel, 1024, [2.0, *pair])
    assert (listed(plain[1]), any(listed(pair[1]))) == ([2] * 4, False)
