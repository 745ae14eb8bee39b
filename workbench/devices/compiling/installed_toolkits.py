"""Where a CUDA toolkit that is not from pip may be installed."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def toolkit_folders() -> list[Path]:
    """Return the folders to search, with those that the user has set first. They need not exist."""
    nvcc = shutil.which("nvcc")
    found = [
        *(os.environ.get(name) for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")),
        nvcc and Path(nvcc).resolve().parents[1],
        *sorted(Path("/usr/local").glob("cuda*")),
    ]
    return [Path(each) for each in found if each]


def find_nvcc() -> str | None:
    folders = os.pathsep.join(str(each / "bin") for each in toolkit_folders())
    return shutil.which("nvcc") or shutil.which("nvcc", path=folders)
