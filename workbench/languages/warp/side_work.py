"""What Warp runs besides single kernels, which a log or a capture cannot hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any, NoReturn

from workbench.errors import CaptureError
from workbench.interop.patches import patched
from workbench.languages.foreign_launches import Listener

_HOST_GRAPHS = ("wp_apic_cpu_replay_graph", "wp_apic_cpu_replay_state")
_HOST_WRITES = ("wp_memcpy_h2h", "wp_array_copy_host", "wp_array_fill_host")
_CONDITIONS = (
    "wp_cuda_graph_insert_while",
    "wp_cuda_graph_insert_if_else",
    "wp_cuda_graph_pause_capture",
)


@contextmanager
def watched(runtime: Any, listener: Listener) -> Iterator[None]:
    def graph() -> None:
        listener.miss("A Warp graph", "Its kernels cannot be told apart. Launch them directly.")

    def host_graph() -> None:
        if listener.capturing_on() == "cpu":
            raise CaptureError("A Warp graph cannot be captured. Launch its kernels directly.")
        graph()

    def host_write() -> None:
        if listener.capturing_on() == "cpu":
            raise CaptureError(
                "Warp would fill or copy an array at once, and the graph would not do it again. "
                "On the CPU device only its kernels are captured. Use wb.fill and wb.copy."
            )

    def condition() -> None:
        if listener.capturing_on():
            _refuse()

    with ExitStack() as stack:
        for owner, names, notice in (
            (runtime.core, ("wp_cuda_graph_launch",), graph),
            (runtime.core, _HOST_GRAPHS, host_graph),
            (runtime.core, _HOST_WRITES, host_write),
            (runtime.cpu_device, ("memset", "memtile"), host_write),
            (runtime.core, _CONDITIONS, condition),
        ):
            for name in names:
                stack.enter_context(patched(owner, name, _after(notice, getattr(owner, name))))
        yield


def _after(notice: Callable[[], None], original: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        notice()
        return original(*args)

    return call


def refuse_conditions(frame: FrameType | None) -> None:
    """On the host they are plain Python, which would test what no captured kernel has written."""
    while frame:
        is_warps = frame.f_globals.get("__name__") == "warp._src.context"
        if is_warps and frame.f_code.co_name in ("capture_while", "capture_if"):
            _refuse()
        frame = frame.f_back


def _refuse() -> NoReturn:
    raise CaptureError(
        "wp.capture_while, wp.capture_if and wp.capture_pause work only in Warp's own capture: "
        "the driver does not tell what is inside a conditional node. Capture the body by itself."
    )
