"""Checks of the libraries whose private names we use.

Triton and Warp are pinned, since we depend on much of their internals. Users upgrade PyTorch and
CuPy freely, so any version of those is taken that has the names we need.
"""

from __future__ import annotations

import sys
from typing import NamedTuple

from workbench.errors import DeviceError


class _Library(NamedTuple):
    title: str
    tested: tuple[str, ...]


_LIBRARIES = {
    "triton": _Library("Triton", ("3.6", "3.7", "3.8", "3.9")),
    "warp": _Library("Warp", ("1.20",)),
    "torch": _Library("PyTorch", ("2.11",)),
    "cupy": _Library("CuPy", ("14.2",)),
}
_PACKAGES = {"triton": "triton", "warp": "warp-lang"}


def _installed(library: str) -> str:
    return str(getattr(sys.modules[library], "__version__", "?"))


def untested(library: str) -> str | None:
    """Return the reason to refuse an imported library, if its version has not been tested."""
    found, (title, tested) = _installed(library), _LIBRARIES[library]
    if ".".join(found.split(".")[:2]) in tested:
        return None
    return (
        f"{title} {found} is installed, but Kernel Workbench has been tested only with "
        f'{", ".join(tested)}. Run: pip install "{_PACKAGES[library]}=={tested[-1]}.*"'
    )


def require_tested(library: str) -> None:
    if reason := untested(library):
        raise DeviceError(reason)


def lacking(library: str, purpose: str, needed: str) -> DeviceError:
    """Return the error for an imported library that lacks something private."""
    title, tested = _LIBRARIES[library]
    return DeviceError(
        f"{purpose} needs {needed}, which {title} {_installed(library)} does not have. "
        f"Install {title} {tested[-1]}, which does."
    )
