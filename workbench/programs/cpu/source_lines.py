"""Finds the user's line in a backtrace of their program."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from workbench.devices.cpu.compiling import host_compiler
from workbench.model.results.run import HostLine

_PACKAGE = str(Path(__file__).parents[2])


class SourceLines:
    def __init__(self, executable: Path) -> None:
        self._executable = executable

    def find(self, backtrace: Sequence[int]) -> HostLine | None:
        """Return the innermost of the user's lines."""
        starts, lines = self._table
        found = (lines[bisect_right(starts, address) - 1] for address in backtrace)
        return next(filter(None, found), None)

    @cached_property
    def _table(self) -> tuple[list[int], list[HostLine | None]]:
        """Each line holds from its address to the next one."""
        rows: dict[int, HostLine | None] = {0: None}
        with self._executable.open("rb") as file:
            dwarf: Any = ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False)
            for unit in dwarf.iter_CUs():
                program = dwarf.line_program_for_CU(unit)
                names, is_linked = _users_files(program.header), None
                for state in (each.state for each in program.get_entries() if each.state):
                    # The linker leaves the code that it dropped at address 0.
                    is_linked = state.address > 0 if is_linked is None else is_linked
                    if state.end_sequence:
                        if is_linked:
                            rows.setdefault(state.address, None)
                        is_linked = None
                    elif is_linked and state.line:
                        name = names[state.file - 1]
                        rows[state.address] = HostLine(name, state.line) if name else None
        starts = sorted(rows)
        return starts, [rows[each] for each in starts]


def _users_files(header: Any) -> list[str | None]:
    libraries = (_PACKAGE, str(host_compiler.zig_library()))
    folders = [b"", *header.include_directory]
    paths = (Path(folders[f.dir_index].decode(), f.name.decode()) for f in header.file_entry)
    return [None if str(each).startswith(libraries) else each.name for each in paths]
