"""Explains a GPU fault that a notebook meets through another library's error."""

from __future__ import annotations

import sys
from typing import Any

from workbench.devices.cuda.context import STICKY_ERRORS, Context


def explain_faults(context: Context) -> None:
    """In IPython, follow CuPy's bare 'illegal address' with the last launch and what to do."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is None:
        return

    def after_cell(result: Any) -> None:
        error = getattr(result, "error_in_exec", None)
        code = getattr(error, "status", None) or getattr(error, "error_code", None)
        if isinstance(code, int) and code in STICKY_ERRORS:
            print(f"The GPU faulted. {context.fault_advice()}", file=sys.stderr)

    shell.events.register("post_run_cell", after_cell)
