"""Anybody's GPU work in one capture, read back from the driver."""

import ctypes
import gc
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from sources import gpu_only, listed, run_python

import workbench as wb
from workbench import errors

pytestmark = gpu_only
SPIN = """extern "C" __global__ void spin(long long cycles, int* out) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    *out += 1;
}"""


@pytest.fixture
def torch(device):
    return pytest.importorskip("torch")


def test_a_raw_kernel_is_read_back(xp):
    spin, out = xp.RawKernel(SPIN, "spin"), xp.zeros(1, "i4")
    with wb.capture() as graph:
        spin((3, 2), (64,), (np.int64(5), out), shared_mem=128)
        out.data.memset_async(1, 4)
        xp.empty_like(out).data.copy_from_device_async(out.data, 4)
    kernel, fill, copy = graph.nodes
    assert (kernel.name, kernel.bounds.grid, kernel.bounds.block) == ("spin", (3, 2, 1), (64, 1, 1))
    assert (kernel.registers, kernel.shared_mem, kernel.occupancy.fraction) == (
        spin.num_regs,
        128,
        1,
    )
    assert bytes(kernel.packet) == struct.pack("<qQ", 5, out.data.ptr)
    assert kernel.packet.to_frame()["value"][0] == 5
    assert [(n.kind, n.name, n.nbytes) for n in (fill, copy)] == [
        ("fill", "4 B of 0x01", 4),
        ("copy", "4 B, device to device", 4),
    ]


@pytest.mark.serial
def test_each_node_has_its_own_time(xp):
    spin, out = xp.RawKernel(SPIN, "spin"), xp.zeros(1, "i4")
    with wb.capture() as graph:
        for cycles in (200_000, 0, 600_000):
            spin((1,), (1,), (np.int64(cycles), out))
    assert graph.to_frame()["time"].isna().all()
    timing = wb.measure(graph)
    assert timing.nodes[1] < timing.nodes[0] < timing.nodes[2] < timing.median
    assert (graph.to_frame()["time"].tolist(), listed(out)) == (list(timing.nodes), [0])


@pytest.mark.serial
def test_fills_and_copies_are_timed_as_in_the_graph(xp):
    arrays, source = [xp.ones(256, "f4") for _ in range(48)], xp.ones(256, "f4")
    for step in (lambda each: wb.fill(each, 0), lambda each: wb.copy(each, source)):
        with wb.capture() as graph:
            for each in arrays:
                step(each)
        timing = wb.measure(graph)
        assert 0.5 < sum(timing.nodes) / timing.median < 1.5


def test_a_graph_that_allocates_is_timed_as_a_whole(cmd, xp):
    runtime = xp.cuda.runtime
    with wb.capture() as graph:
        stream = xp.cuda.get_current_stream().ptr
        block = runtime.mallocAsync(256, stream)
        cmd.launch()
        runtime.freeAsync(block, stream)
    timing = wb.measure(graph)
    assert (timing.median > 0, timing.nodes, listed(cmd.args["y"])[1]) == (True, (), 0)
    assert "not timed one by one" in repr(timing)


def test_every_library_works_in_order_on_one_stream(xp, torch, saxpy):
    kernels = pytest.importorskip("triton_kernels")
    x, ones = xp.arange(256, dtype="f4"), torch.ones(16, 16, device="cuda")
    with wb.capture() as graph:
        doubled = xp.sort(-2 * x)
        shared = torch.as_tensor(doubled, device="cuda").neg()
        product = (shared.view(16, 16) @ ones).flatten()
        kernels.add[1,](product, shared, product, 256, BLOCK_SIZE=256)
        saxpy[1](1.0, x, product, 256)
        if find_spec("warp"):
            import warp as wp

            wp.from_torch(product)[:1].zero_()
    names = " ".join(node.name for node in graph.nodes)
    assert all(name in names for name in ("cupy_multiply", "neg_kernel", "gemm", "add saxpy")), (
        names
    )
    assert len(wb.measure(graph).nodes) == len(graph.nodes)
    graph.launch()
    values = 2 * np.arange(255, -1, -1)
    right = np.repeat(values.reshape(16, 16).sum(axis=1), 16) + values + np.arange(256)
    assert listed(product)[1:] == right[1:].tolist()


def test_pytorchs_memory_stays_the_graphs(torch):
    x, out = torch.ones(1000, device="cuda"), torch.zeros(1000, device="cuda")
    stream = torch.cuda.current_stream()
    with wb.capture() as graph:
        out += (x * 2) * 3
    del x
    gc.collect()
    later = [torch.full((1000,), 7.0, device="cuda") for _ in range(8)]
    wb.measure(graph)
    graph.launch()
    assert (set(listed(out)), {v for each in later for v in listed(each)}) == ({6}, {7})
    assert torch.cuda.current_stream() == stream
    assert "CUDAFunctor_add" in graph.nodes[-1].name
    assert graph.nodes[-1].full_name.startswith("void at::native::")


def test_a_training_step_is_captured_with_its_backward_pass(torch):
    def step(weight):
        loss = (weight @ torch.ones(8, 8, device="cuda")).square().sum()
        weight.data -= 0.001 * torch.autograd.grad(loss, weight)[0]

    eager, captured = (torch.ones(8, 8, device="cuda", requires_grad=True) for _ in range(2))
    for _ in range(2):
        step(eager)
    with wb.capture() as graph:
        step(captured)
    later = [torch.full((8, 8), 7.0, device="cuda") for _ in range(16)]
    for _ in range(2):
        graph.launch()
    assert listed(captured) == listed(eager)
    assert all(bool((each == 7).all()) for each in later)


def test_a_graph_may_be_closed_while_pytorch_uses_a_pool(torch):
    x = torch.ones(1000, device="cuda")
    with wb.capture() as graph:
        x += x * 2
    graph.launch()
    with torch.cuda.use_mem_pool(pool := torch.cuda.MemPool()):
        graph.close()
    assert (listed(x)[0], pool.use_count()) == (3, 1)


def test_a_dead_threads_capture_gives_pytorch_its_allocator_back(torch):
    x = torch.ones(1 << 23, device="cuda")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(wb.capture_begin).result()
    with pytest.raises(errors.CaptureError, match="thread has ended"):
        wb.capture_end()
    before = torch.cuda.memory_reserved()
    del x
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < before


@pytest.mark.serial
def test_memory_stays_flat_with_pytorch(torch, xp):
    x, free = torch.ones(1 << 20, device="cuda"), []
    for number in range(60):
        with wb.capture() as graph:
            y = (x * 2).view(1024, 1024) @ x.view(1024, 1024)
        graph.launch()
        graph.close()
        if number in (9, 59):
            assert y[0, 0].item() == 2048
            free.append(xp.cuda.runtime.memGetInfo()[0])
    assert free[0] - free[1] < 32 << 20


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("a @ a", "CuPy refuses to call cuBLAS"),
        ("xp.cuda.runtime.memsetAsync(a.data.ptr, 0, 4, 0)", "default stream"),
        ("a.get()", "has to wait"),
        ("t.sum().item()", "has to wait"),
        ("t.nonzero()", "has to wait"),
        ("torch.rand_like(t)", "random numbers"),
    ],
)
def test_what_a_library_cannot_capture_is_refused_with_the_reason(xp, torch, code, reason):
    names = {"a": xp.ones((8, 8), "f4"), "t": torch.ones(8, device="cuda"), "torch": torch}
    names["xp"] = xp
    eval(code, names)
    with pytest.raises(Exception, match=reason), wb.capture():
        eval(code, names)
    eval(code, names)
    with wb.capture() as graph:
        names["t"] += 1
    graph.launch()
    assert listed(names["t"]) == [2] * 8


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("with side: a += 1", "kernel 'cupy_add"),
        ("with side: a.data.memset_async(0, 4)", "cuMemsetD8Async"),
        ("spin((1,), (1,), (0, a), stream=side)", "kernel 'spin'"),
        ("with torch.cuda.stream(other): t += 1", "kernel 'vectorized_elementwise_kernel"),
        ("with torch.Stream(): t += 1", "kernel 'vectorized_elementwise_kernel"),
    ],
)
def test_work_that_escapes_to_another_stream_is_named(xp, torch, device, code, named):
    names = {"a": xp.zeros(1, "i4"), "t": torch.zeros(1, device="cuda"), "xp": xp, "torch": torch}
    names |= {"side": device.create_stream(), "other": torch.cuda.Stream()}
    names |= {"spin": xp.RawKernel(SPIN, "spin")}
    exec(code, names)
    with pytest.raises(errors.CaptureError, match=f"would lack it: {named}"), wb.capture():
        exec(code, names)


@pytest.mark.parametrize("mode", wb.CaptureMode)
@pytest.mark.parametrize("stream", [0, 2], ids=["legacy", "per thread"])
def test_work_on_a_default_stream_is_refused_and_does_not_run(xp, mode, stream):
    """As compiled code does, this ignores the status of its call."""
    from cuda.bindings import driver

    flag = xp.zeros(1, "i4")
    with pytest.raises(errors.CaptureError, match="default stream"), wb.capture(mode):
        driver.cuMemsetD32Async(flag.data.ptr, 1, 1, stream)
    assert listed(flag) == [0]
    with wb.capture(mode) as graph:
        driver.cuMemsetD32Async(flag.data.ptr, 1, 1, xp.cuda.get_current_stream().ptr)
    graph.launch()
    assert listed(flag) == [1]


def test_a_library_may_turn_to_the_default_stream_if_it_queues_nothing(xp, torch):
    t = torch.zeros(1, device="cuda")
    with wb.capture() as graph:
        with xp.cuda.Stream.null, torch.cuda.stream(torch.cuda.default_stream()):
            pass
        t += 1
    graph.launch()
    assert listed(t) == [1]


def test_bare_cupy_memory_stays_the_graphs_and_a_lazy_module_is_no_obstacle(xp, torch):
    lazy, spin = torch.nn.LazyLinear(3, device="cuda"), xp.RawKernel(SPIN, "spin")
    scratch = xp.cuda.alloc(4)
    with wb.capture() as graph:
        spin((1,), (1,), (np.int64(0), scratch))
    del scratch
    later = [xp.zeros(1, "i4") for _ in range(8)]
    graph.launch()
    assert not any(each.any() for each in later)
    assert lazy.has_uninitialized_params()


def test_an_ffts_plan_stays_the_graphs(xp):
    x, cache = xp.arange(1000).astype("c8"), xp.fft.config.get_plan_cache()
    right = xp.fft.fft(x)
    plan = next(iter(cache))[1].plan
    holders = sys.getrefcount(plan)
    with wb.capture() as graph:
        out = xp.fft.fft(x)
    assert sys.getrefcount(plan) > holders
    del plan
    cache.clear()
    gc.collect()
    xp.fft.fft(x[:900])
    graph.launch()
    assert listed(out) == listed(right)


def test_a_graph_may_be_dropped_inside_pytorchs_own_capture(torch):
    t = torch.ones(4, device="cuda")
    with wb.capture() as graph:
        t += t * 2
    with torch.cuda.graph(theirs := torch.cuda.CUDAGraph()):
        t.add_(1)
        del graph
        gc.collect()
    theirs.replay()
    assert listed(t) == [2] * 4


def test_a_stream_that_joins_the_capture_is_no_escape(torch):
    t, side = torch.zeros(1, device="cuda"), torch.cuda.Stream()
    with wb.capture() as graph:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            t += torch.ones_like(t)
        torch.cuda.current_stream().wait_stream(side)
    graph.launch()
    assert listed(t) == [1]


def test_host_memory_that_is_copied_is_the_graphs_and_is_put_back(torch):
    source, total = torch.ones(4).pin_memory(), torch.zeros(4).pin_memory()
    with wb.capture() as graph:
        on_gpu = source.cuda(non_blocking=True) + total.cuda(non_blocking=True)
        total.copy_(on_gpu, non_blocking=True)
    assert [graph.nodes[n].name for n in (0, -1)] == [
        "16 B, host to device",
        "16 B, device to host",
    ]
    del source
    gc.collect()
    later = [torch.full((4,), 7.0).pin_memory() for _ in range(4)]
    wb.measure(graph)
    assert total.tolist() == [0] * 4
    graph.launch()
    graph.device.synchronize()
    assert (total.tolist(), later[0].tolist()) == ([1] * 4, [7] * 4)


def test_cupys_pinned_memory_is_put_back_and_other_host_memory_is_refused(xp):
    x, pinned = xp.ones(4, "f4"), pytest.importorskip("cupyx").zeros_pinned(4, "f4")

    def copied_to(host):
        with wb.capture() as graph:
            stream = xp.cuda.get_current_stream().ptr
            xp.cuda.runtime.memcpyAsync(host.ctypes.data, x.data.ptr, 16, 2, stream)
        return graph

    wb.measure(copied_to(pinned))
    assert not pinned.any()
    with pytest.raises(errors.CaptureError, match="no live pinned array"):
        copied_to(np.zeros(4, "f4"))


def test_a_graph_that_calls_the_host_is_not_measured(xp):
    from cuda.bindings import driver

    calls = []
    function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(calls.append)
    with wb.capture() as graph:
        address = driver.CUhostFn(ctypes.cast(function, ctypes.c_void_p).value)
        driver.cuLaunchHostFunc(xp.cuda.get_current_stream().ptr, address, 0)
    with pytest.raises(errors.ArgumentValueError, match="host node"):
        wb.measure(graph)
    assert not calls


def test_another_librarys_table_of_pointers_is_followed(xp):
    bump = xp.RawKernel('extern "C" __global__ void k(int** rows) { *rows[0] += 1; }', "k")
    row = xp.zeros(4, "i4")
    table = xp.array([row.data.ptr], "u8")
    with wb.capture() as graph:
        bump((1,), (1,), (table,))
    wb.measure(graph)
    graph.launch()
    assert listed(row) == [1, 0, 0, 0]


def test_pytorch_may_be_imported_inside_the_capture(torch):
    program = """
import workbench as wb
with wb.capture() as graph:
    import torch
    t = torch.ones(4, device="cuda") + 1
graph.launch()
print(len(graph.nodes), t.tolist())
"""
    done = run_python(program)
    assert done.stdout == "2 [2.0, 2.0, 2.0, 2.0]\n", done.stderr


def test_an_array_that_is_dropped_after_its_node_stays_the_graphs(xp):
    arrays = [xp.full(1000, 3, "f4")]
    with wb.capture() as graph:
        out = arrays.pop() + 1
    later = [xp.zeros(1000, "f4") for _ in range(4)]
    graph.launch()
    assert (set(listed(out)), len(later)) == ({4}, 4)


def test_another_threads_work_on_its_own_stream_does_not_count_as_escaped(xp, device):
    x, y, side = xp.zeros(1, "i4"), xp.zeros(1, "i4"), device.create_stream()
    x += 0

    def work():
        with side:
            xp.add(y, 1, out=y)

    with wb.capture() as graph, ThreadPoolExecutor(1) as pool:
        x += 1
        pool.submit(work).result()
    assert (len(graph.nodes), listed(y)) == (1, [1])


def test_a_capture_works_inside_a_timeline(xp):
    x = xp.zeros(1, "i4")
    with wb.timeline() as timeline:
        with wb.capture() as graph:
            x += 1
        graph.launch()
    assert timeline.kernels.calls.tolist() == [1]
