"""Has nvcc compile the kernels of a program's unedited file, as it did for the program itself."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workbench.devices.compiling.disk_cache import Entry, cached, stamp
from workbench.devices.compiling.installed_toolkits import find_nvcc
from workbench.devices.compiling.program import Program

# These only let more programs compile.
_FLAGS = ("-cubin", "--keep", "-w", "--extended-lambda", "--expt-relaxed-constexpr")
# Options may come from a file that somebody sent. Some of nvcc's run commands, and all pass
# through a shell.
_HARMLESS = re.compile(
    r"-[DU]\w+(=[\w.+-]*)?|-G|-lineinfo|-Xptxas=-v|--?use_fast_math"
    r"|--?(arch|std|maxrregcount|fmad|ftz|prec-div|prec-sqrt)=[\w+]+",
    re.ASCII,
)


def kernels_of(program: Program, options: Sequence[str]) -> Entry:
    """Return the "cubin", "ptx" and "log" of all the file's kernels, or nothing if nvcc cannot."""
    nvcc = find_nvcc()
    if not nvcc or sys.platform != "linux" or not all(map(_HARMLESS.fullmatch, options)):
        return {}
    key = "nvcc", stamp([nvcc]), program.digest, *options
    try:
        return cached(key, lambda: _compile(program, [nvcc, *_FLAGS, *options]))
    except subprocess.CalledProcessError:
        return {}


def _compile(program: Program, command: list[str]) -> Entry:
    with (
        tempfile.TemporaryDirectory(prefix="workbench-") as name,
        program.headers.laid_out(dict(program.defines)) as (included, _),
    ):
        folder = Path(name)
        (folder / "source.cu").write_text(program.text, encoding="utf-8")
        done = subprocess.run(
            [*command, *include_options(included, folder), "source.cu"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
        made = {kind: (folder / f"source.{kind}").read_bytes() for kind in ("cubin", "ptx")}
        return made | {"log": done.stdout + done.stderr}


def include_options(included: Sequence[Path], folder: Path) -> list[str]:
    """The first is the source's own folder, which only quoted includes search.

    Each is linked into `folder`, since nvcc splits a name at commas and runs what is in backticks.
    """
    links = tempfile.mkdtemp(dir=folder)
    for number, each in enumerate(included):
        os.symlink(each, f"{links}/{number}")
    return [f"-Xcompiler=-iquote{links}/0", *(f"-I{links}/{n}" for n in range(1, len(included)))]
