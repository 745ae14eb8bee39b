"""Pickles requests for a worker, with hooks that were defined in a notebook or a script."""

from __future__ import annotations

import contextlib
import io
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from workbench.devices.arrays import describe
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError
from workbench.interop.fork_safety import new_lock
from workbench.runtime.launch.launch import Launch
from workbench.runtime.memory.relocation import ArrayLocation, Regions

ADVICE = (
    "Let the hook use only its meta and plain values, or pass isolate=False to tune in this "
    "process."
)
# cloudpickle has one list, for all threads, of the modules that go by value.
_packing = new_lock()


class Pickled(NamedTuple):
    """Large arrays travel beside the pickle, so that they are not copied into it."""

    pickled: bytes
    buffers: list[Any]


class _RequestPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A hook that names one of the launch's arrays gets the worker's copy of it."""

    def __init__(self, file: io.BytesIO, buffers: list[Any], regions: Regions | None) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffers.append)
        self._regions = regions

    def persistent_id(self, value: object) -> ArrayLocation | None:
        is_array = hasattr(type(value), "__dlpack__") and not isinstance(value, type)
        if self._regions is None or not is_array:
            return None
        try:
            buffer = describe(value, "An array")
        except ArgumentTypeError:
            return None
        if not (buffer and buffer.nbytes):
            return None
        place = self._regions.place_of(buffer.spanned(), value)
        if place is None and self._regions.overlap(buffer):
            raise TypeError("its hook names an array that overlaps one of the launch's")
        return place

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Device):
            # The launch's device stands for the worker's, which may be another.
            buffers = self._regions.buffers if self._regions else ()
            own = any(each.device == value.name for each in buffers)
            return get_device, (None if own else value.name,)
        if isinstance(value, Launch):
            raise TypeError("a recorded Launch belongs to this process")
        return super().reducer_override(value)


def pack(request: object, regions: Regions | None, hooks: Iterable[object]) -> Pickled:
    """The user's own modules go by value if they can: a worker may be unable to import them."""
    functions = [function for hook in hooks for function in _functions_in(hook)]
    modules = {sys.modules.get(getattr(each, "__module__", None) or "") for each in functions}
    with _packing:
        if own := [module for module in modules if module and not _is_installed(module)]:
            with contextlib.suppress(ArgumentTypeError), _by_value(own):
                return _pack(request, regions)
        return _pack(request, regions)


def _functions_in(hook: object) -> Iterator[object]:
    if isinstance(hook, partial):
        for part in filter(callable, (hook.func, *hook.args, *hook.keywords.values())):
            yield from _functions_in(part)
    else:
        yield hook


def _pack(request: object, regions: Regions | None) -> Pickled:
    file, buffers = io.BytesIO(), list[Any]()
    try:
        _RequestPickler(file, buffers, regions).dump(request)
    except Exception as error:
        raise ArgumentTypeError(
            f"A config cannot be sent to the worker process: {error}. {ADVICE}"
        ) from error
    return Pickled(file.getvalue(), buffers)


def _is_installed(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    ours = module.__name__.partition(".")[0] in ("workbench", "builtins")
    return ours or "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def unpack(request: Pickled, array_at: Callable[[ArrayLocation], Any] | None) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: ArrayLocation) -> Any:
            assert array_at
            return array_at(place)

    try:
        return Unpickler(io.BytesIO(request.pickled), buffers=request.buffers).load()
    except Exception as error:
        raise ArgumentTypeError(
            f"The worker process could not load a config: {error!r}. {ADVICE}"
        ) from error
