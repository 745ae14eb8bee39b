"""Brings a GPU's faults and printed text into the notebook cell that caused them."""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from typing import Any

from cuda.bindings import driver

from workbench.devices import capture_rules
from workbench.devices.cuda.context import STICKY_ERRORS, Context
from workbench.errors import CaptureError, KernelFaultError
from workbench.support import notebook

_FORWARDING_SECONDS = 0.02


def watch_cells(context: Context) -> None:
    """In IPython, follow CuPy's bare 'illegal address' with the last launch and what to do.

    A GPU prints only when it is waited for, so a cell's end does that if a kernel may have printed.
    """
    if (shell := notebook.shell()) is None:
        return

    def after_cell(result: Any) -> None:
        error = getattr(result, "error_in_exec", None)
        code = getattr(error, "status", None) or getattr(error, "error_code", None)
        if isinstance(code, int) and code in STICKY_ERRORS:
            print(f"The GPU faulted. {context.fault_advice()}", file=sys.stderr)
        elif context.printers and error is None:
            try:
                with suppress(CaptureError), capture_rules.outside_captures("Printing"):
                    context.call("wait for queued work", driver.cuCtxSynchronize)
                    # Another thread of the notebook's kernel has to pass the text on.
                    time.sleep(_FORWARDING_SECONDS)
            except KernelFaultError as fault:
                print(fault, file=sys.stderr)

    shell.events.register("post_run_cell", after_cell)
