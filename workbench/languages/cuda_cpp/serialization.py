"""A program as a JSON object, with all that it takes to compile it elsewhere, and back."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.headers import Headers, display_name, normalized
from workbench.devices.compiling.program import Program
from workbench.languages.cuda_cpp.program import (
    HEADERS,
    OUR_FOLDERS,
    CudaCppProgram,
    macro_text,
    users_headers,
)
from workbench.support.json_fields import Record, field
from workbench.support.text import brief

# Stored headers are laid out under this name, which is no real folder.
_ROOT = Path(os.path.abspath(os.sep)) / "workbench-saved-headers"


def program_record(program: Program) -> Record:
    """Paths are stored from the deepest folder from which every include is still found."""
    files = users_headers(program.headers.files)
    folders = [each for each in program.headers.folders if files and each not in OUR_FOLDERS]
    shared = Path(os.path.commonpath([*folders, *(path.parent for path in files)] or [_ROOT]))
    for top in (shared, *shared.parents):
        record = {
            "source": program.source,
            "filename": program.filename,
            "headers": {path.relative_to(top).as_posix(): text for path, text in files.items()},
            "include_folders": [folder.relative_to(top).as_posix() for folder in folders],
            "macros": dict(program.defines),
            "options": list(program.options),
        }
        if program.unedited:
            symbol, lambdas = program.built or ("", ())
            record["unedited"] = {
                "symbol": symbol,
                "lambdas": list(lambdas),
                "predefined": sorted(program.predefined),
            }
        if len(users_headers(program_from(record).headers.files)) == len(files):
            break
    return record


def _path(name: Any) -> Path:
    """Headers are written to a temporary folder to be compiled, and must stay inside it."""
    plain = isinstance(name, str) and "\0" not in name
    if not plain or Path(name).anchor or ".." in Path(name).parts:
        raise ValueError(f"the path {brief(name)} is not a plain relative one")
    return _ROOT / str(name)


def skipping_missing_headers(program: CudaCppProgram) -> CudaCppProgram:
    """Say that a header which is not found sets no macro, as files of version 2 assumed."""
    names = {name for stake in program.device_code.stakes for name in stake.macros}
    unset = sorted(names.difference(program.unset))
    return replace(program, options=(*program.options, *(f"-U{name}" for name in unset)))


def program_from(record: Record) -> CudaCppProgram:
    """Undo `program_record`. Raises `ValueError` for a damaged record."""
    source = normalized(field(record, "source", str), "The source")
    texts, macros = field(record, "headers", dict), field(record, "macros", dict)
    given = {_path(name): normalized(field(texts, name, str), "A header") for name in texts}
    folders = [*map(_path, field(record, "include_folders", list)), HEADERS]
    program = CudaCppProgram(
        source,
        display_name(Path(field(record, "filename", str))),
        defines=tuple((name, macro_text(name, value)) for name, value in macros.items()),
        headers=Headers.of(source, folders, given),
        options=tuple(map(str, field(record, "options", list))),
    )
    if "unedited" in record:
        whole = field(record, "unedited", dict)
        lambdas, predefined = (map(str, field(whole, n, list)) for n in ("lambdas", "predefined"))
        symbol = field(whole, "symbol", str)
        built = BuiltKernel(symbol, tuple(lambdas)) if symbol else None
        program = replace(program, unedited=True, built=built, predefined=frozenset(predefined))
    if program.digest is None:
        raise ValueError("a kernel includes a file that is not stored with it")
    return program
