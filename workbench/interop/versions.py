"""The versions of other libraries whose inner workings we rely on, and have tested."""

from __future__ import annotations

import sys

from workbench.errors import DeviceError

_TESTED = {"triton": ("3.6", "3.7", "3.8", "3.9"), "warp": ("1.20",)}
_PACKAGES = {"triton": "triton", "warp": "warp-lang"}


def untested(library: str) -> str | None:
    """Say so if an imported library is of a version that has not been tested."""
    found, tested = str(getattr(sys.modules[library], "__version__", "?")), _TESTED[library]
    if ".".join(found.split(".")[:2]) in tested:
        return None
    return (
        f"{library.title()} {found} is installed, but Kernel Workbench has been tested only with "
        f'{", ".join(tested)}. Run: pip install "{_PACKAGES[library]}=={tested[-1]}.*"'
    )


def require_tested(library: str) -> None:
    if reason := untested(library):
        raise DeviceError(reason)
