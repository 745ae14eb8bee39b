"""Reads the user's source, whatever its encoding and line ends."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.headers import display_name, normalized, read_source

COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"', re.DOTALL)


class Source(NamedTuple):
    """`folder` is where its quoted includes are looked for."""

    text: str
    filename: str
    folder: Path


def load_source(source: str | os.PathLike[str]) -> Source:
    """Take text as it is, and read a path. One line that does not look like C++ is a path."""
    if isinstance(source, str) and (
        re.search(r"[\n{;]|^\s*#|\)\s*$", source) or not source.strip()
    ):
        return Source(normalized(source, "The source"), "kernel.cu", Path.cwd())
    path = Path(source).expanduser().absolute()
    return Source(read_source(path, "the source file"), display_name(path), path.parent)


def without_comments(text: str) -> str:
    return COMMENT_OR_STRING.sub(" ", text)


def identifiers(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", without_comments(text)))


def guess_kernel_names(text: str) -> list[str]:
    """Find kernels' names by pattern, for source that cannot be compiled yet."""
    heads = re.findall(r"\b__global__\b([^{;]*)", without_comments(text))
    called = (re.findall(r"(?<![\w])(?!__\w+__\b)([A-Za-z_]\w*)\s*\(", head) for head in heads)
    return list(dict.fromkeys(names[0] for names in called if names))
