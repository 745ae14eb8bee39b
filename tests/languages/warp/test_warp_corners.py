"""Memory that Warp reaches by bare addresses, code that changes, and what a capture cannot hold."""

import gc
import weakref
from typing import Any

import numpy as np
import pytest
from sources import gpu_only, listed, marked

import workbench as wb
from workbench import errors

wp = pytest.importorskip("warp")
pytestmark = pytest.mark.warp
STEP = 1.0


@pytest.fixture(autouse=True)
def on_the_device(device):
    with wp.ScopedDevice(device.name):
        yield


@wp.kernel
def bump(x: wp.array(dtype=float)):
    x[wp.tid()] += 1.0


@wp.kernel
def lift(mesh: wp.uint64):
    wp.atomic_add(wp.mesh_get(mesh).points, wp.tid(), wp.vec3(0.0, 0.0, 1.0))


@wp.struct
class Holder:
    values: wp.array(dtype=float)


@wp.kernel
def through(holders: wp.array(dtype=Holder)):
    wp.atomic_add(holders[0].values, wp.tid(), 1.0)


def triangle():
    points = wp.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], dtype=wp.vec3)
    return wp.Mesh(points, wp.array([0, 1, 2], dtype=int))


def test_a_launch_keeps_the_mesh_whose_id_it_has_and_tools_put_its_points_back():
    mesh = triangle()
    with wb.record() as log:
        wp.launch(lift, 3, [mesh.id])
    kept, points, (cmd,) = weakref.ref(mesh), mesh.points, log
    del mesh
    gc.collect()
    assert kept() is not None
    wb.measure(cmd)
    with pytest.raises(errors.ArgumentValueError, match=r"'mesh' .* id of a Mesh.*isolate=False"):
        wb.tune(cmd, wb.Space(block_dim=[32]))
    wb.tune(cmd, wb.Space(block_dim=[32]), isolate=False)
    assert points.numpy()[:, 2].tolist() == [1, 1, 1]
    other = triangle()
    cmd.set_param_by_name("mesh", other.id)
    assert cmd.args["mesh"].owner is other


def test_arrays_inside_an_array_of_structs_are_put_back(device):
    holder = Holder()
    holder.values = wp.zeros(4)
    holders = wp.array([holder], dtype=Holder)
    cmd = wb.launch(wb.kernel(through), 4, [holders], record_cmd=True)
    wb.measure(cmd)
    assert holder.values.numpy().tolist() == [0] * 4
    with pytest.raises(errors.ArgumentValueError, match="holds addresses.*isolate=False"):
        wb.tune(cmd, wb.Space(block_dim=[32]))
    sweep = wb.tune(cmd, wb.Space(block_dim=[32, 64]), isolate=False, prune=False)
    assert [trial.status for trial in sweep.trials] == ["ok", "ok"]
    assert holder.values.numpy().tolist() == [0] * 4


def test_a_temporary_of_warp_fem_is_not_freed_under_a_log():
    fem = pytest.importorskip("warp.fem")
    temporary = fem.borrow_temporary(None, shape=4, dtype=float)
    with wb.record() as log:
        wp.launch(bump, 4, [temporary])
    temporary.release()
    assert log[0].args["x"].deleter is not None


def test_raw_descriptors_and_a_bare_launch_object_find_their_arrays(device):
    x, y = wp.zeros(4), wp.zeros(4)
    bare = wp.Launch(bump, x.device)
    bare.set_dim(4)
    bare.set_param_at_index(0, x)
    with wb.record() as log:
        bare.launch()
        wp.launch(bump, 4, [y.__ctype__()])
    for each in log:
        wb.measure(each)
        each.launch()
    assert listed(x) == listed(y) == [2] * 4


def test_numbers_are_logged_as_warp_converted_them():
    @wp.kernel
    def takes(a: wp.uint32, b: float, m: wp.mat22, out: wp.array(dtype=float)):
        out[0] = m[1, 0] + b

    with wb.record() as log:
        wp.launch(takes, 1, [-1, 0.1, (1, 2, 3, 4), wp.zeros(1)])
    assert [log[0].args[name] for name in "abm"] == [2**32 - 1, 0.1, ((1, 2), (3, 4))]


def test_a_launch_is_never_compiled_again_into_other_code(monkeypatch):
    @wp.kernel(module="unique")
    def step(x: wp.array(dtype=float)):
        x[wp.tid()] = STEP

    x, kernel = wp.zeros(1), wb.kernel(step)
    ours = wb.launch(kernel, 1, [x], record_cmd=True)
    wp.launch(step, 1, [x])
    monkeypatch.setitem(globals(), "STEP", 2.0)
    with wb.record() as log:
        wp.launch(step, 1, [x])
    for cmd in (ours, log[0]):
        with pytest.raises(errors.CompileError, match="constant that it uses has changed"):
            cmd.block_dim = 64
        cmd.launch()
        assert listed(x) == [1]
    wb.launch(kernel, 1, [x])
    assert listed(x) == [2]


def test_static_expressions_that_warp_resolves_late_are_no_change():
    steps = (1.0, 10.0)

    @wp.kernel(module="unique")
    def unrolled(x: wp.array(dtype=float)):
        for i in range(wp.static(len(steps))):
            x[0] += wp.static(steps[i])

    with wb.record() as log:
        wp.launch(unrolled, 1, [x := wp.zeros(1)])
    for cmd in (log[0], wb.launch(wb.kernel(unrolled), 1, [x], record_cmd=True)):
        cmd.block_dim = 64
        cmd.launch()
    assert listed(x) == [33]


def test_types_that_do_not_compile_leave_the_module_working():
    @wp.kernel
    def mixed(x: wp.array(dtype=Any), by: Any):
        x[wp.tid()] += by

    with pytest.raises(errors.CompileError, match="same type"):
        wb.launch(wb.kernel(mixed), 1, [x := wp.zeros(1), 2])
    assert not mixed.overloads
    wp.launch(bump, 1, [x])
    assert listed(x) == [1]


def test_a_hook_in_the_worker_gets_vectors_as_vectors():
    @wp.kernel
    def lengths(v: wp.array(dtype=wp.vec3), out: wp.array(dtype=float)):
        out[wp.tid()] = wp.length(v[wp.tid()])

    v, out = wp.zeros(8, dtype=wp.vec3)[::2], wp.zeros(4)
    cmd = wb.launch(wb.kernel(lengths), 4, [v, out], record_cmd=True)
    hooked = wb.Config(pre_hook=lambda meta: meta["v"].fill_((3.0, 4.0, 0.0)))
    assert wb.tune(cmd, [hooked], expected={"out": np.full(4, 5, "f4")}).best


def test_slips_get_their_own_words(device):
    assert wb.get_device(wp.get_device()) is device
    with pytest.raises(errors.ArgumentTypeError, match=r"Pass wb.kernel\(it\)"):
        wb.launch(bump, 1, [wp.zeros(1)])
    if device.emulated:
        with pytest.raises(errors.ArgumentValueError, match="read-only"):
            wb.launch(wb.kernel(bump), 1, [np.frombuffer(bytes(4), "f4")])


def test_conditional_nodes_are_refused():
    x, going = wp.zeros(1), wp.ones(1, dtype=int)
    wp.launch(bump, 1, [x])
    with pytest.raises(errors.CaptureError, match="only in Warp's own capture"), wb.capture():
        wp.capture_while(going, lambda: wp.launch(bump, 1, [x]))
    with wb.capture() as graph:
        wp.launch(bump, 1, [x])
    graph.launch()
    assert listed(x) == [2]


def test_warps_own_graph_is_missed_aloud():
    wp.launch(bump, 1, [x := wp.zeros(1)])
    with wp.ScopedCapture() as theirs:
        wp.launch(bump, 1, [x])
    with pytest.warns(errors.WorkbenchWarning, match="A Warp graph"), wb.record() as log:
        wp.capture_launch(theirs.graph)
    assert (len(log), log.missed.total(), listed(x)) == (0, 1, [2])


def test_on_the_host_a_fill_in_a_capture_is_refused():
    x = wp.ones(1, device="cpu")
    with pytest.raises(errors.CaptureError, match="at once"), wb.capture(device="cpu"):
        x.zero_()
    assert listed(x) == [1]


@marked(gpu_only)
def test_a_copy_on_another_stream_is_refused_and_verifying_is_paused(monkeypatch):
    a, b, side = wp.ones(4), wp.zeros(4), wp.Stream()
    monkeypatch.setattr(wp.config, "verify_cuda", True)
    with pytest.raises(errors.CaptureError, match="would lack it: cuMem"), wb.capture():
        wp.copy(b, a, stream=side)
    assert wp.config.verify_cuda
