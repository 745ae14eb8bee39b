"""The IPython shell that this process may be running in."""

from __future__ import annotations

import sys
import threading
from typing import Any, NamedTuple


class CellRun(NamedTuple):
    """One run of a notebook's cell. Unless its front end has named it, `cell` is its code."""

    cell: str
    run: str
    is_named: bool


def shell() -> Any:
    """Return the running IPython shell, or None."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def running_cell() -> CellRun | None:
    """Return the cell that the calling code is part of, if any."""
    request = getattr(shell(), "parent_header", None) or {}
    in_main_thread = threading.current_thread() is threading.main_thread()
    if request.get("msg_type") != "execute_request" or not in_main_thread:
        return None
    metadata = request.get("metadata") or {}
    cell = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
    return CellRun(cell or request["content"]["code"], request["msg_id"], bool(cell))


def cell_name(file: str) -> str:
    """Return a name such as "In[3]" for the file that holds a cell's code, or else the file."""
    describe = getattr(getattr(shell(), "compile", None), "format_code_name", None)
    described = describe(file) if describe else None
    return str(described[1]) if described else file
