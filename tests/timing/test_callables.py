"""`wb.measure` of functions."""

import time

import numpy as np
import pytest
from sources import ROOT, cpu_only, gpu_only, marked, run_python

import workbench as wb
from workbench import errors
from workbench.model.results.events import EventKind, new_rows
from workbench.timing import callables


@pytest.fixture
def spin(device):
    """It lasts about 50 µs, whatever else the GPU does."""
    return wb.kernel(ROOT / "benchmarks/spin.cu")[1](100_000, block_dim=32, record_cmd=True)


@marked(cpu_only)
def test_on_the_cpu_device_it_is_labelled_host_time(device):
    timing = wb.measure(lambda: time.sleep(0.002))
    assert min(timing.median, timing.host, timing.elapsed) >= 0.002
    assert (timing.emulated, "host time on the CPU device" in repr(timing)) == (True, True)


def test_its_launches_stay_out_of_a_log(cmd):
    with wb.record() as log:
        timing = wb.measure(cmd.launch, "cold")
    assert (len(log), timing.median > 0, timing.elapsed >= timing.host) == (0, True, True)


def test_what_is_no_plain_function_is_refused_and_an_error_comes_out(saxpy):
    for work in (saxpy, 3):
        with pytest.raises(errors.ArgumentTypeError, match="a function with no arguments"):
            wb.measure(work)
    with pytest.raises(ZeroDivisionError):
        wb.measure(lambda: 1 / 0)


def test_overlapping_work_counts_once():
    rows = new_rows(EventKind.KERNEL, 4, start=[50, 0, 10, 20], end=[60, 30, 20, 40])
    assert callables._busy(rows) == pytest.approx(50e-9)


def test_three_timings_are_ranked():
    timings = [wb.Timing((each,) * 9, 0, "a clock", False) for each in (2e-3, 1e-3, 1.01e-3)]
    ranked = wb.compare(*timings, names=["slow", "fast", "near"])
    assert ranked.verdict == "fast and near tie for fastest."
    assert wb.compare(*timings, margin=0).verdict == "B is fastest, by 1.01x."
    assert ranked.to_frame().relative.tolist() == pytest.approx([2, 1, 1.01])


@marked(gpu_only)
def test_no_work_on_the_gpu_is_an_error(device):
    with pytest.raises(errors.ArgumentValueError, match="no kernel, copy or fill on cuda"):
        wb.measure(lambda: np.ones(9).sum())


@marked(gpu_only)
def test_the_hosts_time_is_no_part_of_the_devices(spin):
    timing = wb.measure(lambda: time.sleep(0.005) or spin.launch())
    assert timing.method.startswith(callables.QUEUED)
    assert timing.elapsed > timing.host > 0.005 > timing.median > 0


@marked(gpu_only)
def test_side_streams_waits_and_polling_are_traced(spin, device, xp):
    stream, x = device.create_stream(), xp.arange(-5000.0, 5000)

    def polling():
        spin.launch()
        event = xp.cuda.get_current_stream().record()
        while not event.done:
            pass

    for call in (lambda: spin.launch(stream=stream), polling, lambda: x[x > 0]):
        timing = wb.measure(call, "dirty")
        assert (timing.method.startswith(callables.TRACED), timing.median > 0) == (True, True)


@marked(gpu_only)
@pytest.mark.torch
def test_random_numbers_cublas_and_pytorchs_graphs(xp):
    torch = pytest.importorskip("torch")
    x, a, graph = torch.ones(999, device="cuda"), xp.ones((64, 64)), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
    for call in (graph.replay, lambda: a @ a, lambda: xp.random.random(99), x.normal_):
        assert 0 < wb.measure(call).median < 0.1


@marked(gpu_only)
def test_jax_is_waited_for(device):
    pytest.importorskip("jax")
    code = """
import jax, workbench as wb
x, f = jax.numpy.ones((512, 512)), jax.jit(lambda x: jax.numpy.tanh(x @ x))
print(wb.measure(lambda: f(x)).median > 0)
make = lambda n: jax.random.normal(jax.random.key(n), (n, n))
every = {"a": f, "b": lambda x: jax.numpy.tanh(x @ x), "c": abs}
b = wb.bench(every, make, {"n": [64]}, reference="a")
print(*b.to_frame().status)
"""
    done = run_python(code, XLA_PYTHON_CLIENT_MEM_FRACTION=".08")
    assert done.stdout.split() == ["True", "ok", "ok", "wrong"], done.stderr
