"""`wb.save`: choose a registered writer, and replace the file only once the new one is whole."""

from __future__ import annotations

import gzip
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast, get_args

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.formats import registry
from workbench.formats.names import require_name
from workbench.formats.paths import accessing, regular_path
from workbench.formats.sweep import sweep_file
from workbench.support.text import brief


def save(obj: object, path: str | os.PathLike[str], format: str | None = None) -> None:
    """Write a launch, a graph or a result to one file, for `wb.load` on any device.

    A launch's file has its kernel's source and headers, its config, and what its arrays hold now.
    A name's ending, or else `format`, asks for another kind of file. Most results can be "html", a
    sweep or a benchmark "csv", a sweep "t4" (.t4.json), and a timeline "chrome" (.json).
    A dispatch, or a sweep's winner, can be a "python" module or a C++ "header" (.h) that runs
    without this package. For a sweep of Triton or from a file, .py means its "triton" configs.
    Results are gzipped if .gz follows. A name that promises another format is refused.

    A file that is there is replaced, unless this fails. Raises `ArgumentValueError`, with the name,
    for whatever a file cannot hold, and `FileAccessError`.

        wb.save(cmd, "saxpy.wbl")
    """
    writers = _writers_for(obj)
    file = regular_path(path)
    write_file(obj, file, choose_writer(writers, obj, file.name, format))


def _writers_for(obj: object) -> list[registry.Writer]:
    every = registry.writers()
    if found := [writer for writer in every if isinstance(obj, writer.types)]:
        return found
    types: list[Any] = [kind for each in every for kind in get_args(each.types) or [each.types]]
    *others, last = dict.fromkeys(f"a {kind.__name__}" for kind in types)
    raise ArgumentTypeError(
        f"wb.save takes {', '.join(others)} or {last}, and then a path, but got {brief(obj)}."
    )


def choose_writer(
    writers: list[registry.Writer],
    obj: object,
    name: str,
    format: str | None = None,
    default: str = registry.NATIVE,
) -> registry.Writer:
    """Return the writer that `format` asks for, or else the name, or else the `default`."""
    if format is not None and format not in (names := registry.format_names()):
        raise ArgumentValueError(f"format must be one of {', '.join(names)}, but got {format!r}.")
    name = name.lower().removesuffix(".gz")
    likely = (each for each in writers if not each.is_implied or each.is_implied(obj))
    implied = (each.name for each in likely if name.endswith(each.suffixes))
    wanted = format or next(implied, default)
    for writer in writers:
        if writer.name == wanted:
            return writer
    raise ArgumentValueError(
        f"A {type(obj).__name__} is saved only as "
        f"{' or '.join(each.description for each in writers)}. "
        f"End its name in {' or '.join(each.all_suffixes[0] for each in writers)}."
    )


def write_file(obj: object, path: Path, writer: registry.Writer) -> None:
    """Write an object, gzipped if the name ends in .gz."""
    if writer.check:
        writer.check(obj)
    require_name(path.name, writer)
    with _replacing(path) as file:
        if writer.can_gzip and path.name.lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                writer.write(obj, cast(BinaryIO, packed))
        else:
            writer.write(obj, file)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """Give a new file, which takes the place of any old one only when it is whole."""
    # A link stays a link, to the new contents.
    target = Path(os.path.realpath(path))
    unfinished = target.with_name(f".workbench-{secrets.token_hex(6)}.tmp")
    with accessing("write", path):
        if sweep_file.is_resumable(target):
            raise ArgumentValueError(
                f"wb.tune(..., save=) wrote '{path}', and can resume from it. wb.save does not "
                "replace such a file. Choose another name, or delete it."
            )
        file = unfinished.open("xb")
        try:
            if target.exists():
                shutil.copymode(target, unfinished)
            with file:
                yield file
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
