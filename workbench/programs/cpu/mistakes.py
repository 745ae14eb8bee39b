"""Gathers a run's findings and warnings, each with its line."""

from __future__ import annotations

from dataclasses import replace

from workbench.languages.cuda_cpp.source import without_comments
from workbench.model.results.findings import Finding
from workbench.model.results.run import HostLine, ProgramFinding, by_file_name
from workbench.programs.connection import Backtrace
from workbench.programs.cpu.memory import Allocation
from workbench.programs.cpu.source_lines import SourceLines
from workbench.programs.sources import Sources
from workbench.support.text import count

_MAX_WARNINGS = 50


class Mistakes:
    """One that happens again at the same lines is only counted."""

    def __init__(self, lines: SourceLines, sources: Sources) -> None:
        self._lines, self._main_file = lines, sources.main.filename
        self._texts = by_file_name(sources.texts_by_name)
        self._findings: dict[object, ProgramFinding] = {}
        self._warnings: dict[object, str] = {}

    @property
    def findings(self) -> tuple[ProgramFinding, ...]:
        return tuple(self._findings.values())

    @property
    def warnings(self) -> list[str]:
        return list(self._warnings.values())

    def place(self, backtrace: Backtrace) -> HostLine | None:
        return self._lines.find(backtrace)

    def line(self, backtrace: Backtrace) -> str:
        return self._named(self.place(backtrace))

    def code_at(self, backtrace: Backtrace) -> str:
        if (place := self.place(backtrace)) is None:
            return ""
        lines = self._texts.get(place.file, "").split("\n")
        return without_comments("".join(lines[place.line - 1 : place.line]))

    def _named(self, place: HostLine | None) -> str:
        if place is None:
            return "an unknown line"
        elsewhere = "" if place.file == self._main_file else f" of {place.file}"
        return f"line {place.line}{elsewhere}"

    def describe(self, allocation: Allocation) -> str:
        size = count(allocation.size, "byte")
        if allocation.kind == "variable":
            return f"a variable of {size}"
        return f"{size} of {allocation.kind} memory from {self.line(allocation.allocated)}"

    def describe_place(self, address: int, allocation: Allocation) -> str:
        return f"offset {address - allocation.address:,} of {self.describe(allocation)}"

    def describe_freed(self, allocation: Allocation) -> str:
        by = "cudaDeviceReset at " if allocation.was_reset else ""
        return f"{self.describe(allocation)}, which {by}{self.line(allocation.freed or ())} freed"

    def add(
        self, kind: str, backtrace: Backtrace, what: str, advice: str = "", times: int = 1
    ) -> None:
        """Note a mistake in host code. `what` follows "At line 7,"."""
        message = f"At {self.line(backtrace)}, {what}"
        self.add_finding(Finding(kind, message, advice, (), count=times), backtrace, None)

    def add_finding(self, finding: Finding, backtrace: Backtrace, launch: int | None) -> None:
        made = ProgramFinding(**vars(finding), host=self._lines.find(backtrace), launch=launch)
        key = made.kind, made.name, tuple(made.source_lines)
        if first := self._findings.get(key):
            made = replace(first, count=first.count + made.count)
        self._findings[key] = made

    def warn(self, backtrace: Backtrace, what: str) -> None:
        """Only the first warning of each line is kept."""
        place = self._lines.find(backtrace)
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings.setdefault(place, f"At {self._named(place)}, {what}")

    def note(self, text: str) -> None:
        self._warnings[text] = text
