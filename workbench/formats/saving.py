"""`wb.save`."""

from __future__ import annotations

import gzip
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.formats.launch import launch_file
from workbench.formats.names import format_named, require_name
from workbench.formats.paths import accessing, regular_path
from workbench.formats.sweep import exports, sweep_file
from workbench.model.display import report_text
from workbench.model.results.comparison import Comparison
from workbench.model.results.sweep import Sweep
from workbench.runtime.work import Runnable, as_work
from workbench.support.text import brief

_WRITERS: dict[str, Callable[[Any], bytes]] = {
    "csv": exports.as_csv,
    "t4": exports.as_t4,
    "triton": lambda sweep: f"import triton\n\nconfigs = {sweep.triton_configs()}\n".encode(),
    "html": lambda subject: report_text(subject).encode(errors="backslashreplace"),
}
FORMATS = ("workbench", *_WRITERS)


def _format(obj: object, name: str, given: str | None) -> str:
    if given is not None and given not in FORMATS:
        raise ArgumentValueError(f"format must be one of {', '.join(FORMATS)}, but got {given!r}.")
    kind = given or format_named(name) or "workbench"
    if isinstance(obj, Comparison) and kind != "html":
        raise ArgumentValueError("A comparison is saved only as a report. End its name in .html.")
    if isinstance(obj, Runnable) and kind != "workbench":
        raise ArgumentValueError(f"Only a sweep is saved as {kind}. Choose a name such as 'x.wbl'.")
    if isinstance(obj, Sweep) and kind == "workbench" and obj.checked_against == "unknown":
        raise ArgumentValueError(
            "This sweep is another tuner's, and our format has no place for all that it holds. "
            "End the name in .csv, .t4.json, .html or .py, or choose a format."
        )
    is_launch = isinstance(obj, Runnable)
    require_name(name, "launch" if is_launch else kind, can_gzip=not is_launch)
    return kind


def save(
    obj: Runnable | Sweep | Comparison,
    path: str | os.PathLike[str],
    format: str | None = None,
) -> None:
    """Write a launch, a graph or a sweep to one file, which `wb.load` reads on any device.

    A launch's file has its kernel's source and headers, its config, and what its arrays hold now.
    A sweep can also have the `format` "csv", "t4", "triton" or "html", which follows from a name
    that ends in .csv, .t4.json, .py or .html. A comparison can be "html". Either is gzipped
    if .gz follows. A name that promises any other format than the one written is refused.

    A file that is there is replaced, unless this fails. Raises `ArgumentValueError`, with the name,
    for whatever a file cannot hold, and `FileAccessError`.

        wb.save(cmd, "saxpy.wbl")
    """
    if not isinstance(obj, Runnable | Sweep | Comparison):
        raise ArgumentTypeError(
            "wb.save takes a Launch, a Graph, a Sweep or a Comparison, and then a path, "
            f"but got {brief(obj)}."
        )
    named = regular_path(path)
    kind = _format(obj, named.name, format)
    if isinstance(obj, Runnable):
        with _replacing(named) as file:
            launch_file.write(as_work(obj), file)
    else:
        write: Callable[[Any], bytes] = _WRITERS.get(kind, sweep_file.dumps)
        write_bytes(named, write(obj))


def write_bytes(named: Path, data: bytes) -> None:
    """Gzip them if the name ends in .gz."""
    packed = named.name.lower().endswith(".gz")
    with _replacing(named) as file:
        file.write(gzip.compress(data, compresslevel=6, mtime=0) if packed else data)


@contextmanager
def _replacing(named: Path) -> Iterator[BinaryIO]:
    """Give a new file, which takes the place of any old one only when it is whole."""
    # A link stays a link, to the new contents.
    target = Path(os.path.realpath(named))
    unfinished = target.with_name(f".workbench-{secrets.token_hex(6)}.tmp")
    with accessing("write", named):
        if sweep_file.is_resumable(target):
            raise ArgumentValueError(
                f"wb.tune(..., save=) wrote '{named}', and can resume from it. wb.save does not "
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
