"""Reads the user's source, whatever its encoding and line ends."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path
from typing import NamedTuple

from workbench.errors import ArgumentValueError, FileAccessError

MAX_FILE_BYTES = 64 << 20

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Source(NamedTuple):
    """`folder` is where its quoted includes are looked for."""

    text: str
    filename: str
    folder: Path


def read_file(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileAccessError(f"Cannot read {what} '{path}': {cause}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ArgumentValueError(f"{what} '{path}' is over the limit of 64 MiB.")
    return data


def load_source(source: str | os.PathLike[str]) -> Source:
    """Take text as it is, and read a path. One line with no brace, `;` or `#` first is a path."""
    if isinstance(source, str) and (re.search(r"[\n{;]|^\s*#|\)\s*$", source) or not source.strip()):
        return Source(_normalized(source, "The source"), "kernel.cu", Path.cwd())
    path = Path(source).expanduser().absolute()
    data = read_file(path, "the source file")
    # Bytes that are not UTF-8 can only be in comments and strings, so nothing that runs is lost.
    encoding = "utf-16" if data.startswith(_BYTE_ORDER_MARKS) else "utf-8"
    text = _normalized(data.decode(encoding, errors="replace"), f"'{path}'")
    # Compilers print other characters in a file name in their own ways.
    return Source(text, re.sub(r"[^\w. +-]", "_", path.name, flags=re.ASCII), path.parent)


def _normalized(text: str, what: str) -> str:
    if "\0" in text:
        raise ArgumentValueError(f"{what} holds NUL bytes. Save it as UTF-8 text.")
    if len(text) > MAX_FILE_BYTES:
        raise ArgumentValueError(f"{what} is over the limit of 64 MiB.")
    # Code copied from a web page often has no-break spaces, which NVRTC rejects.
    text = text.removeprefix("\ufeff").replace("\u00a0", " ")
    return re.sub(r"\r\n?", "\n", text).encode(errors="replace").decode()


def without_comments(text: str) -> str:
    return _COMMENT_OR_STRING.sub(" ", text)


def identifiers(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", without_comments(text)))


def guess_kernel_names(text: str) -> list[str]:
    """Find kernels' names by eye, for source that cannot be compiled yet."""
    heads = re.findall(r"\b__global__\b([^{;]*)", without_comments(text))
    called = (re.findall(r"(?<![\w])(?!__\w+__\b)([A-Za-z_]\w*)\s*\(", head) for head in heads)
    return list(dict.fromkeys(names[0] for names in called if names))
