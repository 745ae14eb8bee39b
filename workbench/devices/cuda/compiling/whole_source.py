"""Has nvcc compile the kernels of an unedited file, with its host code and the real headers."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.disk_cache import Entry, cached, stamp
from workbench.devices.compiling.installed_toolkits import find_nvcc
from workbench.devices.compiling.program import CODE_OPTIONS, ENTRY_VARIABLE, Program
from workbench.devices.cuda.compiling.ptx import ptx_entries

# The last two only let more programs compile.
_FLAGS = ("-cubin", "--keep", "-w", "--extended-lambda", "--expt-relaxed-constexpr")
# Options may come from a file that somebody sent. Some of nvcc's run commands, and all pass
# through a shell.
_HARMLESS = re.compile(
    rf"-[DU]\w+(=[\w.+-]*)?|-G|-lineinfo|-Xptxas=-v|--?(arch|std)=[\w+]+|{CODE_OPTIONS}",
    re.ASCII,
)


def build(program: Program, options: Sequence[str]) -> Entry | str:
    """Return a "cubin", its "ptx" and "log", and the entry's "symbol", or else nvcc's errors.

    Those are "" if nvcc is not there, or may not be given these options.
    """
    nvcc = find_nvcc()
    if not nvcc or sys.platform != "linux" or not all(map(_HARMLESS.fullmatch, options)):
        return ""
    try:
        return _with_symbol(program, [nvcc, *_FLAGS, *options])
    except subprocess.CalledProcessError as error:
        log: bytes = error.stdout + error.stderr
        return re.sub(r"(?m)^ptxas +(info|\.) .*\n?", "", log.decode(errors="replace"))


def _with_symbol(program: Program, command: list[str]) -> Entry | str:
    def found(kernel: BuiltKernel, made: Entry) -> Entry:
        symbol = kernel.among(ptx_entries(made["ptx"].decode()))
        return made | {"symbol": symbol.encode()} if symbol else {}

    whole, named = program.as_written(), program.as_written(program.entry)
    if not program.entry:
        return _compiled(whole, whole.text, command)
    if program.built and (made := found(program.built, _compiled(whole, whole.text, command))):
        return made
    ptx = _compiled(named, named.text_with_entry, command)["ptx"].decode()
    symbol = re.search(rf"{ENTRY_VARIABLE} = ([\w$]+)", ptx)
    # In the code that runs, a host variable makes the template's instance and adds nothing else.
    text = f"{whole.text}void* {ENTRY_VARIABLE} = (void*)&{program.entry};\n"
    return (symbol and found(BuiltKernel(symbol[1]), _compiled(named, text, command))) or ""


def _compiled(program: Program, text: str, command: list[str]) -> Entry:
    def make() -> Entry:
        with (
            tempfile.TemporaryDirectory(prefix="workbench-") as name,
            program.headers.laid_out(program.overriding) as (included, _),
        ):
            folder = Path(name)
            (folder / "source.cu").write_text(text, encoding="utf-8")
            done = subprocess.run(
                [*command, *linked_includes(included, folder), "source.cu"],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
            )
            made = {kind: (folder / f"source.{kind}").read_bytes() for kind in ("cubin", "ptx")}
            return made | {"log": done.stdout + done.stderr}

    return cached((*command, stamp(command[:1]), program.digest, text), make)


def linked_includes(included: Sequence[Path], folder: Path) -> list[str]:
    """The first is the source's own folder, which only quoted includes search.

    Each is linked into `folder`, since nvcc splits a name at commas and runs what is in backticks.
    """
    links = tempfile.mkdtemp(dir=folder)
    for number, each in enumerate(included):
        os.symlink(each, f"{links}/{number}")
    return [f"-Xcompiler=-iquote{links}/0", *(f"-I{links}/{n}" for n in range(1, len(included)))]
