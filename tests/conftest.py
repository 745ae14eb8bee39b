"""Devices, markers and fixtures. A test that takes `device` runs on every device there is."""

import importlib.util
import os
import signal
from functools import cache, partial

import numpy as np
import pytest
from lab import chromium
from sources import SAXPY

import workbench as wb
from workbench.devices.cpu.compiling import toolchain
from workbench.devices.cuda import probe


def pytest_addoption(parser):
    parser.addoption(
        "--require",
        default="",
        help="what may not be skipped: any of gpu,cpu,nvrtc,browser,triton,warp,torch,dask",
    )
    parser.addoption(
        "--install",
        default="",
        help="which installs to test, each with the network: any of wheel,git,colab",
    )
    parser.addoption(
        "--part",
        choices=["parallel", "serial"],
        help="run only the tests without, or only those with, the mark `serial`",
    )


def in_parallel(config):
    return hasattr(config, "workerinput")


# First, so that `-m` sees the mark.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("gpu"):
            item.add_marker("serial")
    if part := config.getoption("part"):
        parts = {"parallel": [], "serial": []}
        for item in items:
            parts["serial" if item.get_closest_marker("serial") else "parallel"].append(item)
        items[:] = parts.pop(part)
        config.hook.pytest_deselected(items=parts.popitem()[1])


def has_nvrtc():
    try:
        from workbench.devices.cuda.compiling import nvrtc

        return bool(nvrtc.version())
    except (ImportError, wb.WorkbenchError):
        return False


NEEDS = {
    "gpu": cache(lambda: probe.driver().gpus and importlib.util.find_spec("cupy")),
    "cpu": cache(lambda: importlib.util.find_spec("ziglang")),
    "nvrtc": cache(has_nvrtc),
    "browser": chromium,
    "dask": partial(importlib.util.find_spec, "distributed"),
    **{name: partial(importlib.util.find_spec, name) for name in ("triton", "warp", "torch")},
}


def pytest_runtest_setup(item):
    for mark in item.iter_markers("install"):
        if (route := mark.args[0]) not in item.config.getoption("install").split(","):
            pytest.skip(f"needs --install={route}")
    for need, present in NEEDS.items():
        if item.get_closest_marker(need) and not present():
            if need in item.config.getoption("require").split(","):
                pytest.fail(f"{need} is required, but missing")
            pytest.skip(f"no {need}")
    if item.get_closest_marker("serial") and in_parallel(item.config):
        pytest.skip("must run alone: use --part=serial, without -n")


@pytest.fixture(scope="session", autouse=True)
def skip_without_the_cpu_compiler(pytestconfig):
    """A GPU's test may need it too, as for `wb.check`, and CI cannot see a missing `cpu` mark."""
    with pytest.MonkeyPatch.context() as patch:
        if not NEEDS["cpu"]() and "cpu" not in pytestconfig.getoption("require").split(","):
            patch.setattr(toolchain, "try_run", lambda *_: pytest.skip("no cpu"))
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and some tests end only by that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def private_cache(pytestconfig, tmp_path_factory):
    """Caches start empty. Parallel workers share ours, in the folder above their own."""
    own = tmp_path_factory.getbasetemp()
    common = own.parent if in_parallel(pytestconfig) else own
    os.environ["WORKBENCH_CACHE_DIR"] = str(common / "cache")
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("triton"))
    os.environ["WARP_CACHE_PATH"] = str(tmp_path_factory.mktemp("warp"))


@pytest.fixture
def shared(pytestconfig):
    """The folder of outside reference data, which is not in the repository."""
    if not os.environ.get("WORKBENCH_SHARED"):
        pytest.skip("WORKBENCH_SHARED is not set")
    return pytestconfig.invocation_params.dir / os.environ["WORKBENCH_SHARED"]


@pytest.fixture(
    params=[
        pytest.param("cpu", marks=pytest.mark.cpu),
        pytest.param("cuda", marks=pytest.mark.gpu),
    ]
)
def device(request):
    return wb.set_device(request.param)


@pytest.fixture
def xp(device):
    return device.xp


@pytest.fixture
def saxpy(device):
    return wb.kernel(SAXPY)


@pytest.fixture
def cmd(saxpy, xp):
    """y += 2 * x over 1,000 items, where x counts up and y starts at zero."""
    x, y = xp.arange(1000, dtype=np.float32), xp.zeros(1000, np.float32)
    return wb.launch(saxpy, dim=1000, inputs=[2.0, x, y, 1000], record_cmd=True)


@pytest.fixture
def vectors(xp):
    """x counts up, y is all ones, and the output is zeros."""
    return xp.arange(1000, dtype=np.float32), xp.ones(1000, np.float32), xp.zeros(1000, np.float32)


@pytest.fixture
def tensors(device):
    """The same, from PyTorch."""
    torch = pytest.importorskip("torch")
    x = torch.arange(1000.0, device=device.name)
    return x, torch.ones_like(x), torch.zeros_like(x)
