"""Logs and captures unchanged Warp calls."""

from __future__ import annotations

import ctypes
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from workbench.errors import ArgumentValueError, CaptureError, WorkbenchError, warn
from workbench.interop.versions import untested
from workbench.interop.warp import launch_hooks
from workbench.interop.warp.compiler import WarpCode
from workbench.interop.warp.launch_hooks import ONLY_BYTES, LaunchDetails, PendingLaunch
from workbench.interop.warp.owners import arrays_behind
from workbench.languages.foreign_launches import ForeignCall, Listener
from workbench.languages.warp import layouts
from workbench.languages.warp.definition import DEFAULT_BLOCK, WarpDefinition, adopt
from workbench.model.launch.config import Config
from workbench.model.launch.types import CType, Scalar, Struct


def watched(listener: Listener) -> AbstractContextManager[None]:
    if reason := untested("warp"):
        warn(f"Warp's launches run, but are not logged. {reason}")
        return nullcontext()
    return launch_hooks.installed(_WarpCalls(listener))


class _WarpCalls(launch_hooks.WarpHooks):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._kernels: dict[Any, WarpDefinition] = {}

    def launch(self, pending: PendingLaunch) -> bool:
        listener, stream = self._listener, pending.stream
        capturing = listener.is_capturing(pending.device, stream)
        if not capturing and (not listener.is_recording() or (stream and stream.is_capturing)):
            return False
        # On the host a condition is plain Python, and would test what no kernel has written yet.
        if capturing and pending.is_conditional():
            raise _conditional_node_error()
        try:
            launch = listener.prepare(self._call(pending.details(), stream, capturing))
        except WorkbenchError as error:
            # On a GPU the driver captures it anyway. On the host it would run now.
            if capturing and pending.device == "cpu":
                raise
            if not capturing:
                listener.miss(pending.name, str(error))
            return False
        (listener.run if capturing else listener.note)(launch)
        return capturing

    def gpu_graph(self, *args: Any) -> None:
        reason = "Its kernels cannot be told apart. Launch them directly."
        self._listener.miss("A Warp graph", reason)

    def host_graph(self, *args: Any) -> None:
        if self._listener.capturing_on() == "cpu":
            raise CaptureError("A Warp graph cannot be captured. Launch its kernels directly.")
        self.gpu_graph()

    def host_write(self, *args: Any) -> None:
        if self._listener.capturing_on() == "cpu":
            raise CaptureError(
                "Warp would fill or copy an array at once, and the graph would not do it again. "
                "On the CPU device only its kernels are captured. Use wb.fill and wb.copy."
            )

    def conditional_node(self, *args: Any) -> None:
        if self._listener.capturing_on():
            raise _conditional_node_error()

    def _kernel(self, source: Any) -> WarpDefinition:
        """A kernel that has been registered keeps its name and its reference."""
        for each in self._listener.registered():
            if isinstance(each, WarpDefinition) and each.declared in (
                source,
                source.generic_parent,
            ):
                return each
        source = source.generic_parent or source
        if source not in self._kernels:
            self._kernels[source] = adopt(source)
        return self._kernels[source]

    def _call(self, launch: LaunchDetails, stream: Any, capturing: bool) -> ForeignCall:
        source, device, block, tiled = launch.kernel, launch.device, launch.block, launch.tiled
        usual = 1 if device.is_cpu else DEFAULT_BLOCK
        variant = self._kernel(source).variant_for_overload(
            source, launch.kernel_hash, usual, bool(tiled), block if tiled is None else None
        )
        key = launch.binary_path, launch.mangled_name
        try:
            code = variant.builds.get(key, partial(WarpCode.of, *key, launch.meta))
        except OSError as error:
            raise ArgumentValueError(f"Its code is no longer in Warp's cache: {error}") from None
        sizes = {
            "dim": launch.dim[:-1] if tiled else launch.dim,
            "block_dim": None if block == usual else block,
            "max_blocks": launch.max_blocks if variant.grid_stride else 0,
        }
        assert variant.signatures
        total, types = len(source.adj.args), [each.type for each in variant.signatures[True]]
        values = list(map(_value, types, launch.given, launch.packed))
        raw = [p for p, value in zip(launch.packed, values, strict=True) if _is_raw(p, value)]
        arrays = [each for descriptor in raw for each in arrays_behind(descriptor)]
        values, adjoints = values[:total], values[total:] if launch.adjoint else None
        # Warp's own stream waits for the default one, and the default one for it.
        if stream and not capturing and stream is device.stream and stream.is_blocking:
            stream = None
        sent = [bytes(each) for each in launch.packed]
        return ForeignCall(
            variant, str(device), values, Config(), sizes, stream, adjoints, code, sent, arrays
        )


def _conditional_node_error() -> CaptureError:
    return CaptureError(
        "wp.capture_while, wp.capture_if and wp.capture_pause work only in Warp's own capture: "
        "the driver does not tell what is inside a conditional node. Capture the body by itself."
    )


def _value(ctype: CType, original: Any, packed: Any) -> Any:
    """Warp converts more than we do, so numbers are read from its bytes.

    What was only given as bytes gets a placeholder, which those bytes then replace.
    """
    if isinstance(ctype, Struct):
        as_bytes = original is ONLY_BYTES or isinstance(original, ctypes.Structure)
        return layouts.zero(ctype) if as_bytes else original
    is_float = isinstance(ctype, Scalar) and ctype.kind == "float" and type(original) is float
    return original if is_float else ctype.decode(bytes(packed))


def _is_raw(packed: Any, value: Any) -> bool:
    return value is None and type(packed).__name__ == "array_t"
