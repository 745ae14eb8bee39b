"""Finds NVIDIA's own headers for CUB, libcu++ and cuRAND, which the CPU device can compile."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.disk_cache import Entry, stamp
from workbench.devices.compiling.installed_toolkits import toolkit_folders
from workbench.devices.cpu.compiling.ir import IrModule

_OUR_HEADERS = Path(__file__).parents[1] / "include"
_INCLUDED = re.compile(r'#\s*include\s*[<"]([^>"\n]+)')


class Library(NamedTuple):
    """`headers` matches its headers' names, and `sample` is one of them.

    `in_wheels` are its folders under site-packages/nvidia, and `in_toolkit` that under a toolkit.
    """

    title: str
    package: str
    headers: str
    sample: str
    in_wheels: tuple[str, ...]
    in_toolkit: str

    def folder(self) -> Path | None:
        places = [Path(entry, "nvidia", each) for each in self.in_wheels for entry in sys.path]
        places += [toolkit / self.in_toolkit for toolkit in toolkit_folders()]
        return next((p.absolute() for p in places if os.path.isfile(p / self.sample)), None)


# cuRAND includes <nv/target>, so it needs CCCL too.
CCCL = Library(
    "CUB, Thrust and libcu++",
    "nvidia-cuda-cccl",
    r"(?:cub|thrust|cuda|nv)/.*|curand_\w+\.h",
    "cub/cub.cuh",
    ("cu13/include/cccl", "cuda_cccl/include"),
    "include/cccl",
)
CURAND = Library(
    "cuRAND",
    "nvidia-curand",
    r"curand_\w+\.h",
    "curand_kernel.h",
    ("cu13/include", "curand/include"),
    "include",
)
_ALL = (CCCL, CURAND)


class Found(NamedTuple):
    """The folders of the libraries that a source includes, and those that are not installed."""

    cccl: Path | None
    curand: Path | None
    missing: tuple[Library, ...]

    @property
    def folders(self) -> list[Path]:
        return [each for each in (self.cccl, self.curand) if each]

    def options(self) -> list[str]:
        """They are searched last, since we have a few of libcu++'s headers ourselves."""
        if not self.cccl:
            return []
        preface = str(_OUR_HEADERS / "before_cccl.h")
        return ["-include", preface, "-idirafter", str(self.cccl), "-idirafter", "."]

    def files(self) -> Entry:
        """cuRAND's headers are copied, since the rest of their folder does not compile here."""
        paths = self.curand.glob("curand*.h") if self.curand else ()
        return {path.name: path.read_bytes() for path in paths}

    def fail_by_themselves(self, log: str) -> bool:
        """Tell whether a log's first error is in these headers, and not in a use of a template."""
        first = next((line for line in log.splitlines() if "error: " in line), "")
        is_theirs = bool(self.cccl) and first.startswith((str(self.cccl), "./curand"))
        return is_theirs and "requested here" not in log

    def advice(self) -> str:
        if not self.missing:
            return ""
        command = f'"{sys.executable}" -m pip install ' + " ".join(x.package for x in self.missing)
        if sys.platform == "darwin":
            # There are no wheels for macOS, but the headers are the same everywhere.
            target = sysconfig.get_path("purelib")
            command += f' --no-deps --target "{target}"'
            command += " --platform manylinux2014_x86_64 --platform manylinux_2_27_x86_64"
        titles = ", and for ".join(each.title for each in self.missing)
        return f"The CPU device needs NVIDIA's headers for {titles}. Run: {command}"


NONE = Found(None, None, ())


def included_by(texts: Iterable[str]) -> Found:
    """Other sources do not see these headers, and so compile faster, and the same everywhere."""
    names = {name for text in texts for name in _INCLUDED.findall(text)}
    names = {name for name in names if not os.path.isfile(_OUR_HEADERS / name)}
    needed = (each for each in _ALL if any(re.fullmatch(each.headers, name) for name in names))
    folders = {each: each.folder() for each in needed}
    missing = tuple(each for each, folder in folders.items() if folder is None)
    return Found(folders.get(CCCL), folders.get(CURAND), missing)


def move_to_callers_lines(module: IrModule) -> None:
    """Give inlined library code its caller's line, so that a fault or a race names the user's.

    Only a library's files have a folder in their names.
    """

    @cache
    def is_library(scope: str | None) -> bool:
        name = module.attribute(module.attribute(scope, "file"), "filename") or ""
        return "/" in name or "\\" in name

    def outermost(node: str) -> str:
        caller = module.attribute(node, "inlinedAt")
        return outermost(caller) if caller and is_library(module.attribute(node, "scope")) else node

    inlined = (node for node, text in module.metadata.items() if "inlinedAt: " in text)
    module.metadata |= {node: module.metadata[outermost(node)] for node in inlined}


def installation() -> str:
    """Return a part of a cache's key that changes when a library is installed anew."""
    return stamp(str(folder / each.sample) for each in _ALL if (folder := each.folder()))
