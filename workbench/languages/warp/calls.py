"""Wraps the points at which Warp runs a kernel, so that unchanged calls are logged and captured.

`wp.launch` itself is not wrapped, since `from warp import launch` and Warp's own modules would get
past that. The arguments are read from the frame of the function that is launching.
"""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from workbench.errors import ArgumentValueError, WorkbenchError, warn
from workbench.interop.patches import patched
from workbench.interop.versions import untested
from workbench.languages.foreign_launches import ForeignCall, Listener
from workbench.languages.warp import layouts, side_work
from workbench.languages.warp.compiling import WarpCode, hash_now
from workbench.languages.warp.definition import DEFAULT_BLOCK, WarpDefinition, adopt
from workbench.languages.warp.owners import arrays_behind
from workbench.model.launch.config import Config
from workbench.model.launch.types import CType, Scalar, Struct

_ON_THE_HOST = ("invoke", "invoke_cpu_blocks")
# Between a caller and one of Warp's functions lie at most this many frames of its dispatch.
_DISPATCH_DEPTH = 4
_BYTES = object()


@contextmanager
def watched(listener: Listener) -> Iterator[None]:
    import warp

    with ExitStack() as stack:
        if reason := untested("warp"):
            warn(f"Warp's launches run, but are not logged. {reason}")
            yield
            return
        context, watch = warp._src.context, _WarpWrappers(listener)

        def wrap(owner: Any, name: str) -> None:
            stack.enter_context(patched(owner, name, partial(watch.run, getattr(owner, name))))

        def wrap_native(runtime: Any) -> None:
            wrap(runtime.core, "wp_cuda_launch_kernel")
            stack.enter_context(side_work.watched(runtime, listener))

        def starting(runtime: Any) -> None:
            start(runtime)
            wrap_native(runtime)

        for name in _ON_THE_HOST:
            wrap(context, name)
        if context.runtime:
            wrap_native(context.runtime)
        else:
            start = context.Runtime.__init__
            stack.enter_context(patched(context.Runtime, "__init__", starting))
        yield


class _WarpWrappers:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._kernels: dict[Any, WarpDefinition] = {}

    def run(self, original: Callable[..., Any], *args: Any) -> Any:
        """The GPU's entry point returns an error's code, or 0."""
        listener, frame = self._listener, sys._getframe(1)
        given = _locals_of(frame)
        device, stream = str(given.get("device")), given.get("stream")
        capturing = listener.is_capturing(device, stream)
        if not capturing and (not listener.is_recording() or (stream and stream.is_capturing)):
            return original(*args)
        if capturing:
            side_work.refuse_conditions(frame)
        try:
            launch = listener.prepare(self._call(given, frame, capturing))
        except WorkbenchError as error:
            # On a GPU the driver captures it anyway. On the host it would run now.
            if capturing and device == "cpu":
                raise
            if not capturing:
                listener.miss(getattr(given.get("kernel"), "key", "A Warp kernel"), str(error))
            return original(*args)
        if capturing:
            listener.run(launch)
            return 0
        listener.note(launch)
        return original(*args)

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

    def _call(self, given: dict[str, Any], frame: FrameType, capturing: bool) -> ForeignCall:
        if "module_exec" not in given or frame.f_globals["__name__"] != "warp._src.context":
            raise ArgumentValueError("Warp launched it in several steps, for determinism.")
        source, loaded, block = given["kernel"], given["module_exec"], given["block_dim"]
        device, bounds = given["device"], given["params"][0]
        dim = given.get("dim") or (*bounds.shape, *[bounds.coord_mult] * (bounds.coord_mult > 1))
        # A recorded or a backward launch has lost its caller, but its items each fill a block.
        later = "self" in given or given["adjoint"]
        tiled = _is_tiled(frame) or (later and 1 < block == bounds.coord_mult == dim[-1])
        unsure = later and not tiled and block in (1, dim[-1]) and _uses_its_block(source)
        usual = 1 if device.is_cpu else DEFAULT_BLOCK
        name, path = loaded.get_kernel_mangled_name(source), Path(loaded.binary_path)
        # The name ends in the hash of what Warp runs, which may have been changed since.
        mark = hash_now(source) if name == source.key else name.rpartition("_")[2]
        variant = self._kernel(source).variant_for_overload(
            source, mark, usual, tiled, int(block) if unsure else None
        )
        try:
            code = variant.builds.get((path, name), partial(WarpCode.of, path, name, loaded.meta))
        except OSError as error:
            raise ArgumentValueError(f"Its code is no longer in Warp's cache: {error}") from None
        sizes = {
            "dim": dim[:-1] if tiled else dim,
            "block_dim": None if block == usual else int(block),
            "max_blocks": max(given["max_blocks"], 0) * variant.grid_stride,
        }
        assert variant.signatures
        params, total = given["params"][1:], len(source.adj.args)
        types = [each.type for each in variant.signatures[True]]
        originals = [*(given["fwd_args"] or [_BYTES] * total)]
        originals += given["adj_args"] or [_BYTES] * total
        values = list(map(_value, types, originals, params))
        raw = [p for p, value in zip(params, values, strict=True) if _is_raw(p, value)]
        arrays = [each for descriptor in raw for each in arrays_behind(descriptor)]
        values, adjoints = values[:total], values[total:] if given["adjoint"] else None
        stream = given.get("stream")
        # Warp's own stream waits for the default one, and the default one for it.
        if stream and not capturing and stream is device.stream and stream.is_blocking:
            stream = None
        sent = [bytes(each) for each in params]
        return ForeignCall(
            variant, str(device), values, Config(), sizes, stream, adjoints, code, sent, arrays
        )


def _locals_of(frame: FrameType) -> dict[str, Any]:
    """`Launch.launch` has as attributes what `launch` has as variables."""
    found = dict(frame.f_locals)
    return {**vars(found["self"]), **found} if "self" in found else found


def _is_tiled(frame: FrameType | None) -> bool:
    for _ in range(_DISPATCH_DEPTH):
        frame = frame and frame.f_back
        if frame is None or not frame.f_globals.get("__name__", "").startswith("warp._src."):
            return False
        if frame.f_code.co_name == "launch_tiled":
            return True
    return False


def _uses_its_block(kernel: Any) -> bool:
    """Tell whether a kernel or a function that it calls works on tiles, or asks for the block."""
    pending, seen = [kernel], {kernel}
    while pending:
        code = pending.pop().adj
        if re.search(r"\b(?:tile\w*|untile|block_dim)\s*\(", code.source):
            return True
        called = {each for each in code.get_references()[2] if hasattr(each, "adj")} - seen
        pending += called
        seen |= called
    return False


def _value(ctype: CType, original: Any, packed: Any) -> Any:
    """Warp converts more than we do, so numbers are read from its bytes.

    What was only given as bytes gets a placeholder, which those bytes then replace.
    """
    if isinstance(ctype, Struct):
        as_bytes = original is _BYTES or isinstance(original, ctypes.Structure)
        return layouts.zero(ctype) if as_bytes else original
    is_float = isinstance(ctype, Scalar) and ctype.kind == "float" and type(original) is float
    return original if is_float else ctype.decode(bytes(packed))


def _is_raw(packed: Any, value: Any) -> bool:
    return value is None and type(packed).__name__ == "array_t"
