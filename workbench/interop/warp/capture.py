"""Puts Warp on a capture's stream and allocator. An untested version is left alone."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from workbench.interop import cupy_internals
from workbench.interop.versions import untested
from workbench.model.launch.buffer import Buffer

# Warp has one current stream for all threads, so it can be in only one capture.
_taken = threading.Lock()  # noqa: TID251 (a forked child cannot use CUDA)


class _Allocator:
    """Warp's own would add nodes that allocate, and such a graph can run only once."""

    deallocate_requires_context_guard = False

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self.grow: Callable[[int], Any] | None = allocate
        self.memory_kind = sys.modules["warp"].MemoryKind.CUDA_DEVICE
        self._held: dict[int, Any] = {}

    def allocate(self, size: int) -> int:
        assert self.grow, "Warp has its own allocator back after the capture"
        pointer = self.grow(size)
        self._held[pointer.ptr] = pointer
        return int(pointer.ptr)

    def deallocate(self, address: int, size: int) -> None:
        self._held.pop(address, None)


def _with_gpu() -> Any:
    warp = sys.modules.get("warp")
    return warp if warp and not untested("warp") and warp.is_cuda_available() else None


def prepare() -> None:
    """Starting Warp waits for the GPU, so it is best done before the capture begins."""
    _with_gpu()


def _own_stream(warp: Any, device: Any, stream: Any) -> Any:
    """Two of Warp's objects for one stream would undo each other, so each stream keeps its own."""
    given = cupy_internals.stream_owner(stream)
    if isinstance(given, warp.Stream):
        return given
    if "_for_warp" not in vars(stream):
        stream._for_warp = warp.Stream(device, cuda_stream=stream.ptr)
    return stream._for_warp


@contextmanager
def joined(
    index: int, stream: Any, allocate: Callable[[int], Any], kept: list[Any]
) -> Iterator[None]:
    """The capture must have begun. Adds to `kept` what has to outlive the graph."""
    if (warp := _with_gpu()) is None or not _taken.acquire(blocking=False):
        yield
        return
    with ExitStack() as stack:
        stack.callback(_taken.release)
        device = warp.get_device(f"cuda:{index}")
        own, allocator = _own_stream(warp, device, stream), _Allocator(allocate)
        stack.callback(setattr, allocator, "grow", None)
        stack.callback(warp.set_device_allocator, device, device._custom_allocator)
        warp.set_device_allocator(device, allocator)
        stack.callback(device.set_stream, device.stream, sync=False)
        device.set_stream(own, sync=False)
        # Verifying waits for the GPU after each launch.
        stack.callback(setattr, warp.config, "verify_cuda", warp.config.verify_cuda)
        warp.config.verify_cuda = False
        warp.capture_begin(stream=own, force_module_load=False, external=True)
        try:
            yield
        finally:
            # The capture's own end reports one that was invalidated.
            with suppress(RuntimeError):
                kept.append(warp.capture_end(stream=own))


def array_classes() -> list[type]:
    warp = sys.modules.get("warp")
    return [warp.array] if warp and not untested("warp") else []


def memory_of(array: Any) -> Iterator[Buffer]:
    if getattr(array, "ptr", None):
        yield Buffer.of_bytes(array, str(array.device), array.ptr, array.capacity)
