"""Hooks the points at which Warp runs a kernel, and its other work that a graph cannot hold.

`wp.launch` itself is not wrapped, since `from warp import launch` and Warp's own modules would get
past that. The arguments are read from the frame of the function that is launching.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, Protocol

from workbench.errors import ArgumentValueError
from workbench.interop.patches import observed, patched
from workbench.interop.warp.compiler import current_hash
from workbench.interop.warp.runtime import context

_HOST_GRAPHS = ("wp_apic_cpu_replay_graph", "wp_apic_cpu_replay_state")
_HOST_WRITES = ("wp_memcpy_h2h", "wp_array_copy_host", "wp_array_fill_host")
_CONDITIONS = (
    "wp_cuda_graph_insert_while",
    "wp_cuda_graph_insert_if_else",
    "wp_cuda_graph_pause_capture",
)
# Between a caller and one of Warp's functions lie at most this many frames of its dispatch.
_DISPATCH_DEPTH = 4
# Stands for an argument that Warp was given only as packed bytes.
ONLY_BYTES = object()


class LaunchDetails(NamedTuple):
    """What Warp is about to run. `tiled` is None if there is no telling.

    `packed` has the forward arguments and then any adjoints, and `given` what they were made from.
    """

    kernel: Any
    kernel_hash: str
    binary_path: Path
    mangled_name: str
    meta: dict[str, int]
    device: Any
    dim: tuple[int, ...]
    block: int
    max_blocks: int
    tiled: bool | None
    adjoint: bool
    packed: list[Any]
    given: list[Any]


class PendingLaunch:
    """A launch that Warp is about to make, from the `frame` of its launching function."""

    def __init__(self, frame: FrameType) -> None:
        found = dict(frame.f_locals)
        # `Launch.launch` has as attributes what `launch` has as variables.
        self._locals = {**vars(found["self"]), **found} if "self" in found else found
        self._frame = frame
        self.name: str = getattr(self._locals.get("kernel"), "key", "A Warp kernel")
        self.device, self.stream = str(self._locals.get("device")), self._locals.get("stream")

    def is_conditional(self) -> bool:
        """Tell whether it is inside `wp.capture_while` or `wp.capture_if`."""
        frame: FrameType | None = self._frame
        while frame:
            is_warps = frame.f_globals.get("__name__") == "warp._src.context"
            if is_warps and frame.f_code.co_name in ("capture_while", "capture_if"):
                return True
            frame = frame.f_back
        return False

    def details(self) -> LaunchDetails:
        """Raises a `WorkbenchError` for a launch that cannot be described."""
        given, frame = self._locals, self._frame
        if "module_exec" not in given or frame.f_globals["__name__"] != "warp._src.context":
            raise ArgumentValueError("Warp launched it in several steps, for determinism.")
        kernel, loaded, block = given["kernel"], given["module_exec"], given["block_dim"]
        bounds, total = given["params"][0], len(kernel.adj.args)
        dim = given.get("dim")
        if not dim:
            dim = (*bounds.shape, bounds.coord_mult) if bounds.coord_mult > 1 else (*bounds.shape,)
        # A recorded or a backward launch has lost its caller, but its items each fill a block.
        later = "self" in given or given["adjoint"]
        tiled = _is_tiled(frame) or (later and 1 < block == bounds.coord_mult == dim[-1])
        unsure = later and not tiled and block in (1, dim[-1]) and _uses_its_block(kernel)
        name, unknown = loaded.get_kernel_mangled_name(kernel), [ONLY_BYTES] * total
        return LaunchDetails(
            kernel=kernel,
            # The name ends in the hash of what Warp runs, which may have been changed since.
            kernel_hash=current_hash(kernel) if name == kernel.key else name.rpartition("_")[2],
            binary_path=Path(loaded.binary_path),
            mangled_name=name,
            meta=loaded.meta,
            device=given["device"],
            dim=dim,
            block=int(block),
            max_blocks=max(given["max_blocks"], 0),
            tiled=None if unsure else bool(tiled),
            adjoint=given["adjoint"],
            packed=given["params"][1:],
            given=[*(given["fwd_args"] or unknown), *(given["adj_args"] or unknown)],
        )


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


class WarpHooks(Protocol):
    """Each is called before Warp does such work, and may raise to stop it."""

    def launch(self, pending: PendingLaunch) -> bool:
        """Return True to take the launch over, so that Warp does not make it."""

    def gpu_graph(self, *args: Any) -> None: ...

    def host_graph(self, *args: Any) -> None: ...

    def host_write(self, *args: Any) -> None: ...

    def conditional_node(self, *args: Any) -> None: ...


def _launch(hooks: WarpHooks, original: Callable[..., Any], *args: Any) -> Any:
    """The GPU's entry point returns an error's code, or 0."""
    return 0 if hooks.launch(PendingLaunch(sys._getframe(1))) else original(*args)


@contextmanager
def installed(hooks: WarpHooks) -> Iterator[None]:
    """Warp's native functions are hooked once it has started, which may be inside the block."""

    def hook_launch(owner: Any, name: str) -> None:
        # A partial adds no frame.
        stack.enter_context(patched(owner, name, partial(_launch, hooks, getattr(owner, name))))

    def hook_native(runtime: Any) -> None:
        hook_launch(runtime.core, "wp_cuda_launch_kernel")
        for owner, names, hook in (
            (runtime.core, ("wp_cuda_graph_launch",), hooks.gpu_graph),
            (runtime.core, _HOST_GRAPHS, hooks.host_graph),
            (runtime.core, _HOST_WRITES, hooks.host_write),
            (runtime.cpu_device, ("memset", "memtile"), hooks.host_write),
            (runtime.core, _CONDITIONS, hooks.conditional_node),
        ):
            for name in names:
                stack.enter_context(observed(owner, name, hook))

    def starting(runtime: Any) -> None:
        start(runtime)
        hook_native(runtime)

    module = context()
    with ExitStack() as stack:
        hook_launch(module, "invoke")
        hook_launch(module, "invoke_cpu_blocks")
        if module.runtime:
            hook_native(module.runtime)
        else:
            start = module.Runtime.__init__
            stack.enter_context(patched(module.Runtime, "__init__", starting))
        yield
