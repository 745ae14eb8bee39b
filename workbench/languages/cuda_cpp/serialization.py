"""A kernel as a JSON object, with all that it takes to compile it elsewhere, and back."""

from __future__ import annotations

import os
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from workbench.devices.compiling.headers import Headers, display_name, normalized
from workbench.devices.compiling.program import Program
from workbench.errors import ArgumentValueError
from workbench.languages.cuda_cpp.definition import (
    HEADERS,
    OUR_FOLDERS,
    CudaCppDefinition,
    macro_text,
    users_headers,
)
from workbench.model.launch.bounds import axes
from workbench.support.json_fields import Record, field, optional
from workbench.support.text import brief

FILE_TAG = "cuda-c++"
# Stored headers are laid out under this name, which is no real folder.
_ROOT = Path(os.path.abspath(os.sep)) / "workbench-saved-headers"


def kernel_record(kernel: CudaCppDefinition) -> Record:
    """Paths are stored from the deepest folder from which every include is still found."""
    if not kernel.fully_known:
        raise ArgumentValueError(
            f"Kernel '{kernel.name}' cannot be saved, since one of its includes cannot be "
            "followed: a macro, an absolute path or --pre-include. Include it by a relative name."
        )
    files = users_headers(kernel.program.headers.files)
    folders = [each for each in kernel.program.headers.folders if files and each not in OUR_FOLDERS]
    shared = Path(os.path.commonpath([*folders, *(path.parent for path in files)] or [_ROOT]))
    for top in (shared, *shared.parents):
        record = _record(kernel, top, files, folders)
        if len(users_headers(kernel_from(record).program.headers.files)) == len(files):
            break
    return record


def _record(
    kernel: CudaCppDefinition, top: Path, files: dict[Path, str], folders: list[Path]
) -> Record:
    base = kernel.program
    amounts = {name: getattr(kernel, name) for name in ("flops", "bytes")}
    return {
        "language": FILE_TAG,
        "name": kernel.name,
        "adjoint": kernel.adjoint,
        "source": base.source,
        "filename": base.filename,
        "headers": {path.relative_to(top).as_posix(): text for path, text in files.items()},
        "include_folders": [folder.relative_to(top).as_posix() for folder in folders],
        "macros": dict(base.defines),
        "options": list(base.options),
        "grid_stride": kernel.grid_stride,
        "cluster_dim": kernel.cluster_dim and list(axes("cluster_dim", kernel.cluster_dim)),
        **{name: float(v) if isinstance(v, Real) else None for name, v in amounts.items()},
    }


def _path(name: Any) -> Path:
    """Headers are written to a temporary folder to be compiled, and must stay inside it."""
    plain = isinstance(name, str) and "\0" not in name
    if not plain or Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"the path {brief(name)} is not a plain relative one")
    return _ROOT / str(name)


def skip_missing_headers(kernel: CudaCppDefinition) -> None:
    """Say that a header which is not found sets no macro, as it did not when this was saved."""
    base = kernel.program
    names = {name for stake in base.device_code.stakes for name in stake.macros}
    if unset := sorted(names.difference(base.unset)):
        kernel.program = replace(base, options=(*base.options, *(f"-U{name}" for name in unset)))


def kernel_from(record: Record) -> CudaCppDefinition:
    """Compiles nothing, and leaves the registry alone. Raises `ValueError` for a damaged record."""
    source = normalized(field(record, "source", str), "The source")
    texts, macros = field(record, "headers", dict), field(record, "macros", dict)
    given = {_path(name): normalized(field(texts, name, str), "A header") for name in texts}
    folders = [*map(_path, field(record, "include_folders", list)), HEADERS]
    program = Program(
        source,
        display_name(Path(field(record, "filename", str))),
        defines=tuple((name, macro_text(name, value)) for name, value in macros.items()),
        headers=Headers.of(source, folders, given),
        options=tuple(map(str, field(record, "options", list))),
    )
    if program.digest is None:
        raise ValueError("a kernel includes a file that is not stored with it")
    cluster = optional(record, "cluster_dim", list)
    return CudaCppDefinition(
        name=field(record, "name", str),
        source=source,
        adjoint=optional(record, "adjoint", str),
        grid_stride=field(record, "grid_stride", bool),
        cluster_dim=axes("cluster_dim", cluster, least=1) if cluster else None,
        flops=optional(record, "flops", float),
        bytes=optional(record, "bytes", float),
        program=program,
    )
