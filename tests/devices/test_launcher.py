"""The native launcher, from each compiler, against a stand-in for the driver."""

import ctypes
import sys
import weakref
from types import SimpleNamespace

import pytest

from workbench.devices.cuda import launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is built only on Linux")

Pointer = ctypes.c_void_p


@pytest.mark.parametrize("recipe", launcher.recipes(), ids=lambda recipe: f"{len(recipe)} steps")
def test_it_launches_on_the_current_stream_and_retries_on_an_error(recipe, monkeypatch):
    seen, statuses = [], [0, 400]

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_uint64), Pointer, Pointer, Pointer)
    def launch(config, function, parameters, extra):
        seen.append((config[0], config[4], function, parameters, extra))
        return statuses.pop(0)

    def retry():
        raise ConnectionError

    current_stream = ctypes.CFUNCTYPE(Pointer)(lambda: 77)
    addresses = (ctypes.cast(function, Pointer).value for function in (launch, current_stream))
    parts = launcher._Native(launcher.load(launcher.build([recipe])["library"]), *addresses)
    monkeypatch.setattr(launcher, "native", lambda: parts)
    config, last = (ctypes.c_uint64 * 7)(5), ["none"]
    holder = SimpleNamespace(getPtr=lambda: ctypes.addressof(config))
    run = launcher.native_launcher(holder, 11, 22, True, last, "mine", retry)

    assert (run(), last, seen) == (None, ["mine"], [(5, 77, 11, 22, None)])
    alive = weakref.ref(retry)
    retry = None
    with pytest.raises(ConnectionError):
        run()
    run = None
    assert alive() is None


def test_a_broken_compiler_is_no_launcher_and_no_error(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launcher, "recipes", lambda: [[["false"]]])
    assert launcher.native.__wrapped__() == "no working C compiler was found"
