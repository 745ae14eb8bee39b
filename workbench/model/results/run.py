"""What `wb.run` returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from workbench.model.display import Tabular
from workbench.model.results.findings import Finding
from workbench.support.text import count

if TYPE_CHECKING:
    from workbench.devices.interfaces.device import Device
    from workbench.runtime.recorder import LaunchLog

# By Linux's numbers, since a saved run may be opened on a system that has others.
_SIGNALS = {
    2: "interrupt",
    4: "illegal instruction",
    5: "trap",
    6: "abort",
    7: "bus error",
    8: "arithmetic error",
    9: "kill",
    11: "segmentation fault",
    13: "broken pipe",
    15: "termination",
}


class HostLine(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class ProgramFinding(Finding):
    """A mistake in a program. `host` is its line of host code, or that of its launch.

    Host code adds these kinds to `wb.check`'s: "device_pointer", "host_pointer", "copy_size",
    "copy_direction", "double_free", "invalid_free", "use_after_free", "unchecked_launch",
    "unsynchronized", "crash" and "timeout". `launch` is a position in the run's `launches`.
    """

    host: HostLine | None = None
    launch: int | None = None

    @property
    def source_lines(self) -> list[HostLine]:
        """The lines that are at fault. A kernel's own mistake does not include its launch."""
        found = [HostLine(place.file, place.line) for place in self.places if place.line]
        is_hosts = not found or self.kind in ("host_pointer", "use_after_free")
        return [self.host, *found] if self.host and is_hosts else found

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(sorted({each.line for each in self.source_lines}))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Run(Tabular):
    """One run of a whole program.

    `returncode` is negative if a signal ended it. Each of `launches` has its own copy of its arrays
    as they were before it ran. `warnings` name the calls that failed, and what was not recorded or
    checked. `kernels` are the names of those that the program has, with templates' instances.

    It ran on `device_name`. `device` has its launches, and is another if it was loaded there.
    `sources` has its files and headers by name. `stdin` is None for a pipe, a terminal, or more
    than 1 MiB.
    """

    name: str
    device: Device
    device_name: str
    emulated: bool
    sources: Mapping[str, str]
    options: tuple[str, ...]
    args: tuple[str, ...]
    stdin: str | None
    checked: bool
    stdout: str
    stderr: str
    returncode: int
    launches: LaunchLog
    findings: tuple[ProgramFinding, ...]
    warnings: tuple[str, ...]
    kernels: tuple[str, ...]
    # Whether its output was printed as it ran.
    echoed: bool = False

    @property
    def ok(self) -> bool:
        """Whether it exited with 0, and no mistake was found."""
        return not (self.returncode or self.findings)

    @property
    def launch_count(self) -> int:
        """The number of its launches, with those that the log leaves out."""
        return len(self.launches) + self.launches.dropped + self.launches.missed.total()

    @property
    def ending(self) -> str:
        """How it ended, such as "exited with code 0"."""
        if self.returncode >= 0:
            return f"exited with code {self.returncode}"
        if any(each.kind == "timeout" for each in self.findings):
            return "was stopped"
        return f"was ended by a signal ({_SIGNALS.get(-self.returncode, -self.returncode)})"

    @property
    def verdict(self) -> str:
        ending = self.ending
        if self.launch_count:
            ending += f" after {count(self.launch_count, 'launch', 'launches')}"
        if not self.findings:
            return f"{self.name} {ending}."
        first = self.findings[0]
        where = "".join(
            f" at line {line}" + (f" of {file}" if file != self.name else "")
            for file, line in first.source_lines[:1]
        )
        others = f", and {len(self.findings) - 1:,} more" if self.findings[1:] else ""
        return (
            f"{self.name} {ending}, with an error{where} ({first.kind.replace('_', ' ')}){others}."
        )

    def __repr__(self) -> str:
        return f"<Run: {self.verdict}>"


def by_file_name(sources: Mapping[str, str]) -> dict[str, str]:
    """Return the texts by the names that findings use, without those whose name is ambiguous."""
    names = [each.rpartition("/")[2] for each in sources]
    named = zip(names, sources.values(), strict=True)
    return {name: text for name, text in named if names.count(name) == 1}
