"""Two runs of whole programs: their output, findings and launches."""

from __future__ import annotations

import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workbench.model.display import Tabular
from workbench.model.results.run import ProgramFinding, Run
from workbench.support.text import count, extents, listed


class RunChange(NamedTuple):
    """What each side has of one `kind`: "exit code", "output", "finding" or "kernel".

    `change` is "same", "differs", "only in A" or "only in B".
    """

    kind: str
    name: str
    change: str
    a: str
    b: str


@dataclass(frozen=True, repr=False, eq=False)
class RunComparison(Tabular):
    """What `wb.compare` gives for two runs. `to_frame()` has a row for each of `changes`.

    Findings are matched by kind and kernels by name, since two programs' lines differ.
    """

    a: Run
    b: Run
    names: tuple[str, str]

    @property
    def same_output(self) -> bool:
        """Whether standard output and the exit code are exactly the same."""
        return (self.a.stdout, self.a.returncode) == (self.b.stdout, self.b.returncode)

    @property
    def new_findings(self) -> tuple[ProgramFinding, ...]:
        """B's findings of each kind, past the number that A has."""
        return _beyond(self.b, self.a)

    @property
    def fixed_findings(self) -> tuple[ProgramFinding, ...]:
        """A's findings of each kind, past the number that B has."""
        return _beyond(self.a, self.b)

    @property
    def ok(self) -> bool:
        """Whether B has A's output and no new finding. Its launches may differ."""
        return self.same_output and not self.new_findings

    @cached_property
    def changes(self) -> tuple[RunChange, ...]:
        runs, found = (self.a, self.b), list[RunChange]()

        def add(kind: str, name: str, a: str, b: str, is_same: bool) -> None:
            change = "same" if is_same else "differs"
            if not (a and b):
                change = "only in A" if a else "only in B"
            found.append(RunChange(kind, name, change, a, b))

        codes = str(self.a.returncode), str(self.b.returncode)
        add("exit code", "", *codes, codes[0] == codes[1])
        for name in ("stdout", "stderr"):
            a, b = (getattr(each, name) for each in runs)
            if a or b or name == "stdout":
                add("output", name, _length(a), _length(b), a == b)
        for kind in dict.fromkeys(each.kind for run in runs for each in run.findings):
            first, second = ([each for each in run.findings if each.kind == kind] for run in runs)
            add("finding", kind, _lines(first), _lines(second), len(first) == len(second))
        ours, theirs = (_shapes(each) for each in runs)
        for name in ours | theirs:
            own, other = ours.get(name, Counter()), theirs.get(name, Counter())
            add("kernel", name, _launches(own), _launches(other), own == other)
        return tuple(found)

    @property
    def warnings(self) -> tuple[str, ...]:
        a, b, found = self.a, self.b, []
        if a.args != b.args:
            found.append("They were given different arguments.")
        if None not in (a.stdin, b.stdin) and a.stdin != b.stdin:
            found.append("They were given different input.")
        if a.emulated != b.emulated:
            name = self.names[a.emulated]
            found.append(f"{name} ran on a GPU, where mistakes are not looked for.")
        elif a.checked != b.checked:
            name = self.names[a.checked]
            found.append(f"{name} ran without check=True, so its races were not looked for.")
        for name, run in zip(self.names, (a, b), strict=True):
            if left_out := run.launch_count - len(run.launches):
                launches = count(left_out, "launch", "launches")
                found.append(f"The log of {name} leaves out {launches}.")
        return tuple(found)

    @property
    def verdict(self) -> str:
        a, b, (first, second) = self.a, self.b, self.names
        parts = [f"{second} prints the same as {first}"]
        if a.stdout and not b.stdout:
            parts = [f"{second} prints nothing, where {first} prints {_length(a.stdout)}"]
        elif a.stdout != b.stdout:
            line = common_lines(lines_of(a.stdout), lines_of(b.stdout)) + 1
            parts = [f"{second}'s output differs from {first}'s at line {line:,}"]
        if a.returncode != b.returncode:
            parts.append(f"it {b.ending}, where {first} {a.ending}")
        if new := self.new_findings:
            parts.append(f"it has {count(len(new), 'new finding')} ({_kinds(new)})")
        elif fixed := self.fixed_findings:
            parts.append(f"it has {count(len(fixed), 'finding')} fewer ({_kinds(fixed)})")
        if any(each.kind == "kernel" and each.change != "same" for each in self.changes):
            parts.append("its launches differ")
        return "; ".join(parts) + "."

    def __repr__(self) -> str:
        return f"<RunComparison: {self.verdict}>"


def lines_of(output: str) -> list[str]:
    """Return the lines with their ends. Unlike `str.splitlines`, only a line feed ends one."""
    return io.StringIO(output, newline="\n").readlines()


def common_lines(a: list[str], b: list[str]) -> int:
    """Return how many lines both start with."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((n for n, (ours, theirs) in pairs if ours != theirs), min(len(a), len(b)))


def _beyond(run: Run, other: Run) -> tuple[ProgramFinding, ...]:
    left, found = Counter(each.kind for each in other.findings), []
    for each in run.findings:
        left[each.kind] -= 1
        if left[each.kind] < 0:
            found.append(each)
    return tuple(found)


def _kinds(findings: tuple[ProgramFinding, ...]) -> str:
    return listed(dict.fromkeys(each.kind.replace("_", " ") for each in findings), 3)


def _length(output: str) -> str:
    return count(output.removesuffix("\n").count("\n") + 1, "line") if output else "nothing"


def _lines(findings: list[ProgramFinding]) -> str:
    lines = sorted({line for each in findings for line in each.lines})
    if not lines:
        return "at an unknown line" if findings else ""
    return f"at {'lines' if lines[1:] else 'line'} {listed(map(str, lines))}"


def _shapes(run: Run) -> dict[str, Counter[str]]:
    """Count each kernel's launches by their sizes."""
    found: dict[str, Counter[str]] = {}
    for each in run.launches:
        shape = f"grid {extents(each.bounds.grid)}, block {extents(each.bounds.block)}"
        if each.shared_mem:
            shape += f", {each.shared_mem:,} B shared"
        found.setdefault(each.kernel.name, Counter())[shape] += 1
    return found


def _launches(shapes: Counter[str]) -> str:
    if not shapes:
        return ""
    first, *others = shapes
    more = f"; {count(len(others), 'other size')}" if others else ""
    return f"{count(shapes.total(), 'launch', 'launches')}: {first}{more}"
