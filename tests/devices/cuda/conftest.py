import ctypes

import pytest

from workbench.devices.cuda.profiling.cupti import Cupti


@pytest.fixture(scope="session")
def loaded_cupti():
    pathfinder = pytest.importorskip("cuda.pathfinder")
    try:
        found = Cupti(pathfinder.load_nvidia_dynamic_lib("cupti").abs_path)
    except RuntimeError:
        pytest.skip("no CUPTI")
    if not found.succeeds("GetVersion", ctypes.byref(ctypes.c_uint32())):
        pytest.skip("this CUPTI needs a driver")
    return found
