"""`wb.lift` of launches that have a source, on each device."""

import gc
import threading
import weakref

import numpy as np
import pytest
from sources import factor, gpu_only, listed, marked

import workbench as wb
from workbench import errors


def test_it_has_the_memory_of_just_before_that_launch_and_the_program_goes_on(cmd):
    def step():
        for a in (1.0, 10.0, 100.0):
            cmd.set_param_by_name("a", a)
            cmd.launch()

    lifted = wb.lift(step, "sax", occurrence=1)
    assert (factor(cmd), factor(lifted), lifted.args["a"]) == (111, 1, 10)
    assert (lifted.kernel, lifted.bounds, lifted.deterministic) == (cmd.kernel, cmd.bounds, True)
    lifted.launch()
    assert (factor(cmd), factor(lifted)) == (111, 11)


def test_it_outlives_the_programs_arrays_and_keeps_their_aliasing(saxpy, xp):
    arrays = [xp.arange(2000, dtype="f4")]
    alive = weakref.ref(arrays[0])
    lifted = wb.lift(lambda: saxpy[4](2.0, arrays[0][1000:], arrays[0][:1000], 1000))
    arrays.clear()
    gc.collect()
    lifted.launch()
    x, y = lifted.state.call.references
    assert (alive(), x.address - y.address, listed(lifted.args["y"])[1]) == (None, 4000, 2003)


def test_a_graphs_node_has_the_work_of_those_before_it_and_the_arrays_are_put_back(cmd):
    with wb.capture() as graph:
        cmd.launch()
        cmd.launch()
    assert (factor(wb.lift(graph, "saxpy", 1)), factor(cmd)) == (2, 0)


def test_another_threads_launch_is_lifted(cmd):
    def step():
        (thread := threading.Thread(target=cmd.launch)).start()
        thread.join()

    assert (factor(wb.lift(step, "saxpy")), factor(cmd)) == (0, 2)


def test_variables_are_its_own_from_that_moment(xp):
    count = wb.kernel("__device__ int n; __global__ void count(int* out) { *out = ++n; }")
    out = xp.zeros(1, "i4")
    lifted = wb.lift(lambda: [count[1](out, block_dim=1) for _ in range(3)], occurrence=1)
    lifted.launch()
    assert (listed(lifted.args["out"]), count.variables["n"]) == ([2], 3)


@marked(gpu_only)
def test_a_table_of_pointers_is_refused_and_never_followed(xp):
    add = wb.kernel("__global__ void add(float* x, float** table) { *table[0] += 1; }")
    x, table = xp.zeros(1, "f4"), xp.zeros(1, "u8")
    wb.kernel("__global__ void point(float* x, float** t) { *t = x; }")[1](x, table, block_dim=1)
    with pytest.raises(errors.LiftError, match="'add' cannot be lifted.*addresses"):
        wb.lift(lambda: add[1](x, table, block_dim=1))
    assert listed(x) == [1]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (("gemm",), errors.UnknownNameError, "No kernel's name has 'gemm'. These ran: saxpy"),
        (("saxpy", 1), errors.UnknownNameError, "counts from 0.*only 1 launch"),
        ((3,), errors.ArgumentTypeError, "part of a kernel's name"),
        (("saxpy", -1), errors.ArgumentValueError, "occurrence"),
    ],
)
def test_a_launch_that_is_not_there_is_named(cmd, arguments, kind, words):
    with pytest.raises(kind, match=words):
        wb.lift(cmd.launch, *arguments)


def test_an_error_comes_out_and_the_next_lift_works(cmd):
    with pytest.raises(ZeroDivisionError):
        wb.lift(lambda: cmd.launch() or 1 / 0)
    with pytest.raises(errors.CaptureError, match="wb.lift"), wb.capture():
        wb.lift(cmd.launch)
    with pytest.raises(errors.DeviceError, match="wb.lift"):
        wb.lift(lambda: wb.lift(cmd))
    with pytest.raises(errors.ArgumentTypeError, match="Pass the function itself"):
        wb.lift(None)
    assert factor(wb.lift(cmd)) == 2


@pytest.mark.triton
def test_an_unchanged_triton_call_comes_with_its_source_and_can_be_tuned(tensors):
    kernels = pytest.importorskip("triton_kernels")
    lifted = wb.lift(lambda: kernels.add[kernels.by_blocks](*tensors, 1000, BLOCK_SIZE=128), "add")
    assert (lifted.kernel.language, "tl.store" in lifted.kernel.source) == ("Triton", True)
    sweep = wb.tune(lifted, wb.Space(BLOCK_SIZE=[128, 512]), progress=False)
    assert [each.status for each in sweep.trials] == ["ok", "ok"]
    lifted.set_config(wb.Config({"BLOCK_SIZE": 512}))
    lifted.launch()
    assert (lifted.bounds.grid[0], listed(lifted.args["out_ptr"])) == (2, listed(tensors[2]))


@pytest.mark.triton
@pytest.mark.torch
def test_a_reinterpreted_tensor_keeps_its_type_when_the_lift_is_compiled_again(device):
    kernels, triton = pytest.importorskip("triton_kernels"), pytest.importorskip("triton")
    torch = pytest.importorskip("torch")
    halves, out = torch.full((2, 64), 1.5, device=device.name).half()
    x = triton.reinterpret(halves.view(torch.int16), triton.language.float16)
    lifted = wb.lift(lambda: kernels.add[kernels.by_blocks](x, x, out, 64, BLOCK_SIZE=64))
    lifted.set_config(wb.Config({"BLOCK_SIZE": 32}))
    lifted.launch()
    assert lifted.args["out_ptr"].tolist() == [3] * 64


@pytest.mark.warp
def test_a_warp_launch_is_lifted(device):
    wp = pytest.importorskip("warp")

    @wp.kernel
    def twice(x: wp.array(dtype=float)):
        x[wp.tid()] *= 2.0

    x = wp.array(np.ones(8, "f4"), device=device.name)
    lifted = wb.lift(lambda: wb.launch(wb.kernel(twice), dim=8, inputs=[x]), "twice")
    lifted.set_dim(4)
    lifted.launch()
    assert (listed(lifted.args["x"]), listed(x)) == ([2] * 4 + [1] * 4, [2] * 8)
    if device.emulated:
        with pytest.raises(errors.UnknownNameError, match="'twice' was run by its own library"):
            wb.lift(lambda: wp.launch(twice, 8, [x], device="cpu"))
        with wb.record() as log:
            wp.launch(twice, 8, [x], device="cpu")
        assert wb.lift(log[0]).deterministic
