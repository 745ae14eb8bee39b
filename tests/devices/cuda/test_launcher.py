"""The native launcher, from each compiler, against a stand-in for the driver."""

import ctypes
import sys
import weakref
from types import SimpleNamespace

import pytest

from workbench.devices.compiling.disk_cache import load_library
from workbench.devices.cuda import native_code
from workbench.devices.cuda.launching import native

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is built only on Linux")

Pointer = ctypes.c_void_p


@pytest.mark.parametrize(
    "recipe", native_code.recipes(native.SOURCE), ids=lambda recipe: f"{len(recipe)} steps"
)
def test_it_launches_on_the_current_stream_and_retries_on_an_error(recipe, monkeypatch):
    seen, statuses = [], [0, 0, 400]

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_uint64), Pointer, Pointer, Pointer)
    def launch(config, function, parameters, extra):
        values = [ctypes.string_at(each, 1) for each in (Pointer * 2).from_address(parameters)]
        seen.append((config[0], config[4], function, values, extra))
        return statuses.pop(0)

    def retry(packet):
        raise ConnectionError(packet)

    current_stream = ctypes.CFUNCTYPE(Pointer)(lambda: 77)
    addresses = (ctypes.cast(function, Pointer).value for function in (launch, current_stream))
    parts = native._Native(native.binder_in(load_library(native_code.build([recipe]))), *addresses)
    monkeypatch.setattr(native, "native", lambda: parts)
    config, last = (ctypes.c_uint64 * 7)(5), ["none"]
    holder = SimpleNamespace(getPtr=lambda: ctypes.addressof(config))
    run = native.native_launcher(holder, 11, [0, 2], True, last, "mine", retry)

    assert (run(b"abc"), run(bytearray(b"def")), last) == (None, None, ["mine"])
    assert seen == [(5, 77, 11, [b"a", b"c"], None), (5, 77, 11, [b"d", b"f"], None)]
    alive = weakref.ref(retry)
    retry = None
    with pytest.raises(ConnectionError, match="ghi"):
        run(b"ghi")
    run = None
    assert alive() is None


def test_a_broken_compiler_is_no_launcher_and_no_error(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(native_code, "recipes", lambda source: [[["false"]]])
    assert native.native.__wrapped__() == "no working C compiler was found"
