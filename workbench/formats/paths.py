"""Checks a path that the user gave, and names it in errors."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import ArgumentTypeError, FileAccessError, FormatError
from workbench.support.text import brief


def user_path(path: object) -> Path:
    """Return an argument as a path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise ArgumentTypeError(f"The file must be a path, but got {brief(path)}.")
    return Path(os.path.expanduser(os.fsdecode(path)))


def regular_path(path: object) -> Path:
    """Return the path of a file that is regular, or not there. A pipe would block for ever."""
    found = user_path(path)
    if os.path.exists(found) and not os.path.isfile(found):
        raise FormatError(f"'{found}' is not a regular file.")
    return found


@contextmanager
def accessing(verb: str, path: Path) -> Iterator[None]:
    """Turn an `OSError` into a `FileAccessError` that names the file."""
    try:
        yield
    except OSError as error:
        raise FileAccessError(f"Cannot {verb} '{path}': {error.strerror or error}.") from error
