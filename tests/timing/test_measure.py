"""wb.measure. Times are only compared with each other, and with wide margins."""

import subprocess
import sys
import time

import numpy as np
import pytest
from sources import ROOT, SAXPY, factor, gpu_only, listed, marked

import workbench as wb
from workbench import errors

COUNTDOWN = """
__global__ void countdown(volatile int* left) { while (*left > 0) *left = *left - 1; }
"""

BUSY = """
import cupy, sys
spin = cupy.RawKernel(open(sys.argv[1]).read(), "spin")
for round in range(1000):
    for _ in range(20):
        spin((1,), (32,), (cupy.int64(10_000_000),))
    print(flush=True)
    cupy.cuda.runtime.deviceSynchronize()
"""


@pytest.mark.parametrize("cache", ["hot", "cold", "dirty"])
def test_measure_labels_its_result_and_leaves_arrays_alone(cmd, device, cache):
    with wb.capture() as graph:
        cmd.launch()
        wb.fill(cmd.args["x"], 0)
    for work in (cmd, graph):
        timing = wb.measure(work, cache=cache)
        assert 0 < timing.interval[0] <= timing.median <= timing.interval[1] <= max(timing.samples)
        assert timing.host > 0
        assert ("emulation" in timing.method) == ("emulation" in repr(timing)) == device.emulated
    assert (factor(cmd), listed(cmd.args["x"])[7]) == (0, 7)


def test_every_sample_starts_from_the_same_data(cmd):
    seen = []
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: seen.append(float(meta["y"][1]))))
    samples = wb.measure(cmd).samples
    assert len(seen) > len(samples)
    assert set(seen) == {0}


def test_measure_refuses_other_things(cmd):
    with pytest.raises(errors.ArgumentTypeError, match="record_cmd"):
        wb.measure(cmd.kernel)
    with pytest.raises(errors.ArgumentValueError, match="'cold' or 'dirty'"):
        wb.measure(cmd, cache="warm")


def test_a_graph_with_no_nodes_is_refused(device):
    with wb.capture() as graph:
        pass
    with pytest.raises(errors.ArgumentValueError, match="no nodes.*escaped the capture"):
        wb.measure(graph)


def test_a_node_with_an_empty_grid_does_not_run_when_timed(cmd):
    kernel = wb.kernel("__global__ void k(int* nowhere) { *nowhere = 1; }")
    empty = wb.launch(kernel, 0, [None], record_cmd=True)
    with wb.capture() as graph:
        for each in (empty, cmd, empty, empty, cmd):
            each.launch()
    timing = wb.measure(graph)
    assert (len(timing.nodes), timing.median > 0, factor(cmd)) == (5, True, 0)


@marked(gpu_only)
@pytest.mark.parametrize("cycles", [1000, 100_000])
@pytest.mark.serial
def test_a_launch_and_its_graph_take_the_same_time(device, cycles):
    cmd = wb.kernel(ROOT / "benchmarks/spin.cu")[1](cycles, block_dim=32, record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    alone, captured = wb.measure(cmd), wb.measure(graph)
    assert captured.median == pytest.approx(alone.median, rel=0.02, abs=0.3e-6)
    assert wb.compare(alone, captured).verdict not in ("slower", "faster")


def test_work_that_uses_up_its_data_is_timed_from_restored_data(device, xp):
    left = xp.full(1, 100_000, np.int32)
    cmd = wb.launch(wb.kernel(COUNTDOWN), 1, [left], block_dim=1, record_cmd=True)
    restored, spent = wb.measure(cmd), wb.measure(cmd, restore=False)
    assert restored.median > 3 * spent.median
    assert ("restored" in restored.method, "restored" in spent.method) == (True, False)
    assert listed(left) == [100_000]


def test_a_hook_is_not_timed(cmd):
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: time.sleep(0.05)))
    assert wb.measure(cmd).median < 0.025


def test_an_interrupt_leaves_the_arrays_alone(cmd):
    def hook(meta):
        wb.fill(meta["y"], 7)
        raise KeyboardInterrupt

    cmd.set_config(wb.Config({}, pre_hook=hook))
    with pytest.raises(KeyboardInterrupt):
        wb.measure(cmd)
    assert factor(cmd) == 0


@pytest.mark.serial
def test_declared_work_gives_rates_and_on_a_gpu_their_shares(cmd, device):
    kernel = wb.kernel(SAXPY, bytes=lambda meta: 12 * meta["n"], flops=2000)
    timing = wb.measure(wb.launch(kernel, 1000, list(cmd.args.values()), record_cmd=True))
    rates = (timing.bytes_per_second, timing.flops_per_second)
    assert rates == (12_000 / timing.median, 2000 / timing.median)
    assert wb.measure(cmd).bytes_per_second is None
    if device.emulated:
        assert (timing.bandwidth_fraction, timing.compute_fraction) == (None, None)
    elif not timing.warnings:
        assert 0 < timing.bandwidth_fraction < 1
        assert "of the measured float32 peak" in repr(timing)


@marked(gpu_only)
@pytest.mark.serial
def test_host_delay_is_not_in_the_time(device, monkeypatch):
    from workbench.devices.cuda.graphs.graph import CudaGraph

    cmd = wb.kernel(ROOT / "benchmarks/spin.cu")[1](2000, block_dim=32, record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    plain, launch = [wb.measure(work).median for work in (cmd, graph)], CudaGraph.launch

    def delay(*arguments):
        time.sleep(50e-6)

    monkeypatch.setattr(CudaGraph, "launch", lambda *arguments: delay() or launch(*arguments))
    cmd.set_config(wb.Config({}, pre_hook=delay))
    assert [wb.measure(work).median for work in (cmd, graph)] == pytest.approx(plain, abs=1e-6)
    assert wb.measure(graph).host > 50e-6


@marked(gpu_only)
@pytest.mark.serial
def test_a_cold_cache_is_slower_and_a_busy_neighbour_is_flagged(saxpy, xp):
    n = 1 << 19
    cmd = wb.launch(saxpy, n, [2.0, xp.ones(n, "f4"), xp.ones(n, "f4"), n], record_cmd=True)
    hot = wb.measure(cmd)
    assert wb.measure(cmd, cache="cold").median > 1.1 * hot.median
    assert "Another process" not in repr(hot)
    command = [sys.executable, "-c", BUSY, ROOT / "benchmarks/spin.cu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            results = [wb.measure(cmd), wb.tune(cmd, wb.Space(num_warps=[4]), isolate=False)]
        finally:
            neighbour.kill()
    assert all("Another process is using the GPU" in repr(each) for each in results)
