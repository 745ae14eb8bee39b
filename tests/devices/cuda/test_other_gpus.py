"""What differs on other GPUs and with other libraries, staged on the GPU that is here."""

import json
import sys
from types import SimpleNamespace

import pytest
from sources import ROOT, gpu_only, listed, run_python

import workbench as wb
from workbench import errors

pytestmark = gpu_only
SLOW_FILL = """extern "C" __global__ void fill(float* x) {
    for (long long start = clock64(); clock64() - start < 100000000;) {}
    x[threadIdx.x] = 1;
}"""


class OnAStream:
    """An array of a library that works on a stream of its own, as Numba's can."""

    def __init__(self, xp):
        self.stream, self.array = xp.cuda.Stream(non_blocking=True), xp.zeros(32, "f4")
        self._fill = xp.RawKernel(SLOW_FILL, "fill")
        self._fill.compile()
        xp.cuda.Device().synchronize()

    def fill_slowly(self):
        self._fill((1,), (32,), (self.array,), stream=self.stream)

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__ | {"stream": self.stream.ptr}


@pytest.mark.parametrize("route", ["launch", "other stream", "graph", "copy"])
def test_work_follows_the_stream_in_an_array_interface(device, xp, saxpy, route):
    x, y = OnAStream(xp), xp.zeros(32, "f4")
    cmd = saxpy[1](1.0, x, y, 32, record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    stream = device.create_stream()
    routes = {"launch": cmd.launch, "graph": graph.launch, "copy": lambda: wb.copy(y, x)}
    run = routes.get(route, lambda: cmd.launch(stream=stream))
    # A first run loads code, which waits for the GPU.
    run()
    device.synchronize()
    x.fill_slowly()
    run()
    assert listed(y) == [1] * 32


def test_the_interfaces_stream_then_follows_the_launch(device, xp):
    x = OnAStream(xp)
    wb.kernel(SLOW_FILL)[1](x, block_dim=32)
    assert x.array.get(stream=x.stream).tolist() == [1] * 32


@pytest.fixture
def torch(device):
    return pytest.importorskip("torch")


def as_before_2_8(torch, monkeypatch):
    native = torch._C
    end = native._cuda_endAllocateToPool
    monkeypatch.setattr(native, "_cuda_endAllocateCurrentStreamToPool", end, raising=False)
    monkeypatch.delattr(native, "_cuda_endAllocateToPool")
    monkeypatch.delattr(native, "_cuda_beginAllocateCurrentThreadToPool")


def test_pytorch_2_7_keeps_a_graphs_memory(torch, monkeypatch):
    as_before_2_8(torch, monkeypatch)
    x, out = torch.ones(1000, device="cuda"), torch.zeros(1000, device="cuda")
    stream = wb.get_device().create_stream()
    with wb.capture(stream=stream) as graph:
        out += (x * 2) * 3
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        later = [torch.full((1000,), 7.0, device="cuda") for _ in range(8)]
    torch.cuda.synchronize()
    graph.launch()
    assert (set(listed(out)), {v for each in later for v in listed(each)}) == ({6}, {7})
    graph.close()


def test_a_pytorch_with_no_pools_is_refused_only_its_own_work(torch, saxpy, monkeypatch):
    monkeypatch.delattr(torch._C, "_cuda_releasePool")
    x, y = torch.ones(64, device="cuda"), torch.zeros(32, device="cuda")
    with pytest.raises(errors.CaptureError, match="aten.mul.*PyTorch 2.* lacks"), wb.capture():
        x * 2
    with wb.capture() as graph:
        saxpy[1](2.0, x[32:], y, 32)
    graph.launch()
    assert listed(y * 2) == [4] * 32


ASYNC = """
import pytest, torch, workbench as wb
from sources import SAXPY
saxpy = wb.kernel(SAXPY)
x, y, dropped = (torch.ones(32, device="cuda") for _ in range(3))
with pytest.raises(wb.errors.CaptureError, match="aten.mul.*cudaMallocAsync"), wb.capture():
    x * 2
with wb.capture() as graph:
    saxpy[1](2.0, x, y, 32)
    del dropped
graph.launch()
wb.measure(graph), wb.measure(lambda: x * 2)
cmd = wb.launch(saxpy, 32, [2.0, x, y, 32], record_cmd=True)
print([each.status for each in wb.tune(cmd, wb.Space(num_warps=[1, 2])).trials], y.sum().item())
"""


def test_pytorchs_async_back_end_is_refused_only_its_own_captured_work(torch):
    code = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n{ASYNC}"
    done = run_python(code, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    assert done.stdout.endswith("['ok', 'ok'] 96.0\n"), done.stderr


@pytest.mark.parametrize("code", [226, 721, 810, 911])
def test_errors_that_ruin_the_context_are_faults(device, code):
    assert isinstance(device.executor._context.error(code, "wait"), errors.KernelFaultError)


def test_a_mig_instance_is_known_by_its_own_uuid(device, monkeypatch):
    from cuda.bindings import driver

    whole, own = device.executor.identity(), SimpleNamespace(bytes=bytes(range(16)))
    monkeypatch.setattr(driver, "cuDeviceGetUuid_v2", lambda _: (0, own), raising=False)
    assert whole != device.executor.identity() == own.bytes.hex()


def test_a_mig_instance_has_its_gpus_throttling_and_no_energy(device, monkeypatch):
    from workbench.devices.cuda.timing.monitor import Monitor

    def handle(name):
        if not name.startswith("MIG-"):
            raise LookupError
        return "instance"

    nvml = SimpleNamespace(
        NVMLError=LookupError,
        nvmlInit=lambda: None,
        nvmlSystemGetDriverVersion=lambda: "580",
        nvmlDeviceGetHandleByUUID=handle,
        nvmlDeviceIsMigDeviceHandle="instance".__eq__,
        nvmlDeviceGetDeviceHandleFromMigDeviceHandle={"instance": "whole"}.__getitem__,
        nvmlDeviceGetCurrentClocksThrottleReasons={"whole": 0x04}.__getitem__,
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monitor = Monitor(device.executor._context)
    assert monitor.throttled_by() == ["its power cap"]
    with pytest.raises(errors.DeviceError, match="MIG instance"):
        monitor.joules()


HOOKED_SPIN = """
import json, sys, workbench as wb
spin, hook = wb.kernel(sys.argv[1]), wb.Config(pre_hook=lambda meta: None)
cmds = [spin[1](cycles, config=hook, record_cmd=True) for cycles in range(1000, 3001, 400)]
times = [wb.measure(cmd).median for cmd in cmds]
print(json.dumps([wb.get_device().timer.step_ns, times]))
"""


@pytest.mark.serial
def test_single_runs_are_timed_alike_by_a_coarse_clock(device):
    def timed(step):
        path = ROOT / "benchmarks/spin.cu"
        done = run_python(HOOKED_SPIN, path, WORKBENCH_TEST_CLOCK_STEP_NS=step)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    (_, usual), (step, coarse) = timed(""), timed("2048")
    assert step == 2048
    assert coarse == pytest.approx(usual, abs=0.1 * step * 1e-9)
