"""Real counters. Only one process at a time can read them."""

import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest

import workbench as wb
from workbench.model.results import metrics

pytestmark = pytest.mark.gpu
N = 1 << 22
STRIDED = """
__constant__ int stride;
__device__ unsigned runs;
__device__ float doubled(const float* p) { return 2 * *p; }
__global__ void strided(const float* x, float* y) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += doubled(x + i * stride);
    if (i == 0) runs++;
}"""


@pytest.fixture
def cp(monkeypatch):
    device = wb.set_device("cuda")
    monkeypatch.setattr(device.profiler, "is_shared", lambda: False)
    try:
        device.profiler.metric_names(())
    except wb.errors.DeviceError as reason:
        pytest.skip(str(reason))
    return device.xp


@pytest.fixture
def strided(cp):
    kernel = wb.kernel(STRIDED)
    kernel.variables["stride"] = 8
    return wb.launch(kernel, N, [cp.ones(8 * N + 8, "f4")[8:], cp.zeros(N, "f4")], record_cmd=True)


def test_counts_by_line_go_through_inlined_functions_and_leave_no_trace(strided):
    profile = wb.profile(strided, ["lts__t_requests", "launch__grid_size"], cache="cold")
    assert (profile.measured, profile.warnings, profile.bound) == (True, (), "memory")
    assert (profile.causes[0].kind, profile.causes[0].lines) == ("uncoalesced", (4,))
    frame = profile.to_frame().set_index("line")
    assert (frame.sectors_per_request[4], frame.excess_sectors[4]) == (32, 28 * N // 32)
    assert (frame.instructions.sum(), round(frame.share.sum(), 6)) == (
        profile.metrics[metrics.INSTRUCTIONS],
        1,
    )
    assert (4, 7) in {each.lines for each in profile.instructions}
    assert profile.metrics["lts__t_requests.sum"] > 0
    assert (float(strided.args["y"].max()), int(strided.variables["runs"])) == (0, 0)
    with pytest.raises(wb.errors.UnknownNameError, match="Did you mean 'dram__bytes'"):
        wb.profile(strided, ["dram__byte.sum"])


def test_another_process_is_noticed():
    wb.set_device("cuda").xp.zeros(1)
    code = "import cupy; cupy.zeros(1); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE) as other:
        other.stdout.readline()
        assert wb.get_device().profiler.is_shared()


@pytest.mark.parametrize(
    "kind", ["launch", "graph", pytest.param("triton", marks=pytest.mark.triton)]
)
def test_on_a_shared_gpu_a_helper_gives_the_same_profile(cp, strided, kind, monkeypatch):
    work = strided
    if kind == "graph":
        with wb.capture() as work:
            wb.fill(strided.args["y"], 1)
            strided.launch()
    elif kind == "triton":
        from triton_kernels import square_product

        a = cp.ones((1024, 1024), "f2")
        work = wb.kernel(square_product)[(8, 8)](a, a, cp.zeros_like(a), N=1024, record_cmd=True)
    here = wb.profile(work, experiments=False)
    monkeypatch.setattr(work.device.profiler, "is_shared", lambda: True)
    # Every use of the counters in this process would go through it.
    monkeypatch.setattr(work.device.profiler, "_in_use", None)
    apart = wb.profile(work, experiments=False)
    assert (apart.measured, apart.source, apart.samples > 0) == (True, here.source, True)
    assert apart.metrics[metrics.INSTRUCTIONS] == here.metrics[metrics.INSTRUCTIONS]
    assert [(each.lines, each.counts) for each in apart.instructions] == [
        (each.lines, each.counts) for each in here.instructions
    ]


def test_an_interrupt_leaves_the_arrays_and_turns_profiling_off(strided, monkeypatch):
    from workbench.devices.cuda.profiling.counters import _Reader

    def interrupted(self, run, real=_Reader._one_pass):
        def halfway():
            run()
            raise KeyboardInterrupt

        return real(self, halfway)

    before = wb.measure(strided).median
    with monkeypatch.context() as patch:
        patch.setattr(_Reader, "_one_pass", interrupted)
        with pytest.raises(KeyboardInterrupt):
            wb.profile(strided)
    assert float(strided.args["y"].max()) == 0
    assert wb.measure(strided).median == pytest.approx(before, rel=0.1)
    assert wb.profile(strided).samples


@pytest.mark.torch
def test_functions_graphs_and_torchs_profiler(cp, strided):
    import torch

    x = torch.ones(N, device="cuda", dtype=torch.float64)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as theirs:
        x.mul_(1)
        with pytest.raises(wb.errors.DeviceError, match="torch.profiler is recording"):
            wb.profile(lambda: x.mul_(1))
        torch.cuda.synchronize()
    assert any(each.device_time for each in theirs.key_averages())
    called = wb.profile(lambda: (torch.rand(8, device="cuda"), x.pow(2.7)))
    assert (len(called.kernels), called.causes[0].kind) == (2, "fp64")
    assert "elementwise" in called.kernel_name
    assert called.metrics[metrics.REGISTERS] > 0
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as after:
        x.mul_(1)
        torch.cuda.synchronize()
    assert any(each.device_time for each in after.key_averages())
    y = strided.args["y"]
    with wb.capture() as graph:
        wb.fill(y, 1)
        y *= 3
        strided.launch()
    whole = wb.profile(graph)
    assert (whole.kernel_name, whole.causes[0].lines, float(y.max())) == ("strided", (4,), 0)
    assert whole.kernels[0].metrics[metrics.sectors("global", "ld")] == N // 8


def test_a_setting_is_tried_checked_and_applied(cp):
    source = """__global__ void sums(const float* x, float* y, int n) {
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            y[i] = 2 * x[i];
    }"""
    x = cp.random.default_rng(0).random(N, np.float32)
    cmd = wb.kernel(source)[4](x, cp.zeros_like(x), N, record_cmd=True)
    cause = wb.profile(cmd).causes[0]
    assert (cause.kind, cause.gain, cmd.bounds.blocks) == ("small_grid", cause.experiment.gain, 4)
    cause.experiment.apply(cmd)
    assert wb.measure(cmd).median == pytest.approx(cause.experiment.time, rel=0.3)
    assert cause.gain > 5


def test_energy_and_counters_in_a_sweep(cp, tmp_path):
    cmd, name = wb.library["saxpy"].record(1 << 24), metrics.sectors("global", "ld")
    options = {"metrics": [name], "objective": "energy", "progress": False, "isolate": False}
    sweep = wb.tune(cmd, wb.Space(num_warps=[1, 8]), save=tmp_path / "s.jsonl", **options)
    assert [each.metrics[name] for each in sweep.trials] == [2 * (1 << 24) // 8] * 2
    assert (sweep.best.config.num_warps, wb.load(tmp_path / "s.jsonl").objective) == (8, "energy")
    watts = [each.metrics["energy"] / each.time for each in sweep.trials]
    assert all(5 < each < 1500 for each in watts)


@pytest.mark.triton
def test_a_triton_product_is_not_set_against_the_float32_peak(cp):
    from triton_kernels import square_product

    a = cp.ones((2048, 2048), "f2")
    kernel = wb.kernel(square_product, flops=2 * 2048**3)
    cmd = kernel[(16, 16)](a, a, cp.zeros_like(a), N=2048, record_cmd=True)
    timing = wb.measure(cmd)
    assert (timing.precision, timing.compute_fraction) == ("tensor cores", None)
    profile = wb.profile(cmd, experiments=False)
    assert profile.instruction_mix["tensor"]
    assert sum(each.share for each in profile.lines if each.line) > 0.95


def test_a_fault_is_a_fault_and_not_a_lack_of_counters(cp):
    code = """
import cupy, workbench as wb
kernel = wb.kernel("__global__ void k(int* x) { if (x[0]++ > 4) x[1ll << 40] = 1; }")
x = cupy.zeros(1, "i4")
try:
    wb.profile(lambda: kernel[1](x, block_dim=1))
except wb.errors.KernelFaultError:
    print("fault")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "fault\n", done.stderr


def test_a_functions_energy_and_a_benchmarks_profile(cp):
    from workbench.benchmarking.bench import call_of

    x = cp.ones(N, "f4")
    timing = wb.measure(lambda: x + x, energy=True)
    assert 10 < timing.energy / timing.median < 10_000
    result = wb.bench({"sum": lambda x: x + x}, lambda: x, reference=lambda x: 2 * x)
    assert wb.profile(call_of(result, result.entries[0])(), cache="cold").measured
