"""What ipykernel does with an interrupt while no cell is running, which it does not document."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any


def on_interrupt_while_idle(kernel: Any, action: Callable[[], object]) -> None:
    """Call this from a cell. A kernel that has no such handler goes on ignoring those interrupts.

    Around each request, ipykernel saves the handler of SIGINT and then puts it back.
    """
    in_a_request = threading.current_thread() is threading.main_thread()
    if in_a_request and hasattr(kernel, "saved_sigint_handler"):
        kernel.saved_sigint_handler = lambda *_: action()
