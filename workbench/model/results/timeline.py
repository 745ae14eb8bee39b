"""The result of `wb.timeline`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from workbench.errors import ArgumentValueError
from workbench.model.display import Tabular
from workbench.model.results.events import EventKind, Events

if TYPE_CHECKING:
    import pandas as pd

# The ways to group the GPU's work: the kinds of event, and the two fields that a group shares.
GROUPINGS = {
    "kernels": ((EventKind.KERNEL,), "name", "full_name"),
    "copies": ((EventKind.COPY, EventKind.FILL), "name", "full_name"),
    "ops": ((EventKind.KERNEL, EventKind.COPY, EventKind.FILL), "op", "shapes"),
    "lines": ((EventKind.KERNEL, EventKind.COPY, EventKind.FILL), "file", "line"),
}


class Place(NamedTuple):
    """A line of the user's Python, with its `code`. An unknown one has line 0."""

    file: str = ""
    line: int = 0
    code: str = ""

    @classmethod
    def of(cls, row: np.void, texts: list[str]) -> Place:
        return cls(texts[row["file"]], int(row["line"]), texts[row["code"]])

    @property
    def short(self) -> str:
        # This class of path takes both kinds of separator.
        return f"{PureWindowsPath(self.file).name}:{self.line}" if self.line else ""


class Group(NamedTuple):
    """The GPU's work that has the same kernel, op or line. `first` is the row of its first event.

    `share` is of the total of all groups of its grouping.
    """

    name: str
    detail: str
    calls: int
    total: float
    share: float
    bytes: int
    first: int


class Idle(NamedTuple):
    """The seconds for which the GPU ran nothing, for one cause and line.

    `longest` are the start and end of the longest such stretch, in nanoseconds.
    """

    cause: str
    place: Place
    time: float
    longest: tuple[int, int]


class Track(NamedTuple):
    """One row of the chart. `rows` are its events by start, and `ends` the latest end so far.

    `covered[n]` is for how long any of the first n events ran.
    """

    label: str
    kind: EventKind
    rows: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    covered: np.ndarray

    @classmethod
    def of(cls, label: str, kind: EventKind, events: np.ndarray, rows: np.ndarray) -> Track:
        starts, ends = events["start"][rows], np.maximum.accumulate(events["end"][rows])
        new = ends - np.maximum(starts, np.append(0, ends[:-1]))
        return cls(label, kind, rows, starts, ends, np.append(0, np.cumsum(new)))

    def within(self, start: int, end: int) -> np.ndarray:
        return self.rows[np.searchsorted(self.ends, start) : np.searchsorted(self.starts, end)]

    def covered_until(self, times: np.ndarray) -> np.ndarray:
        if not len(self.rows):
            return np.zeros(len(times), np.int64)
        begun = np.searchsorted(self.starts, times)
        still_to_run = np.where(begun > 0, self.ends[begun - 1] - times, 0).clip(min=0)
        return np.asarray(self.covered[begun] - still_to_run)


class TimelineOrigin(NamedTuple):
    """Where and how a timeline was recorded."""

    device_name: str
    arch: str
    emulated: bool
    method: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Timeline(Tabular):
    """Everything that a program ran on the GPU, and when. `verdict` says where the time went.

    `to_frame()` has a row for each kernel, copy and fill, and `kernels` one for each kernel's name.
    Of the `duration`, the GPU was `busy` for some seconds, and `idle` has the rest by cause.
    """

    device_name: str
    arch: str
    emulated: bool
    method: str
    warnings: tuple[str, ...]
    events: Events
    duration: float
    busy: float
    idle_stretches: tuple[Idle, ...]
    groups: Mapping[str, tuple[Group, ...]]
    tracks: tuple[Track, ...]
    verdict: str

    @classmethod
    def unfinished(cls) -> Timeline:
        """Return what a `with` block gives, which has no contents until `finish`."""
        return cls.__new__(cls)

    def finish(self, recorded: Timeline) -> None:
        vars(self).update(vars(recorded))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in (each.name for each in fields(self)):
                raise ArgumentValueError(
                    "This timeline has no contents until its with block ends without an error."
                )
            raise AttributeError(f"A Timeline has no attribute {name!r}.", name=name, obj=self)

    @property
    def origin(self) -> TimelineOrigin:
        return TimelineOrigin(
            self.device_name, self.arch, self.emulated, self.method, self.warnings
        )

    @property
    def nanoseconds(self) -> int:
        return round(1e9 * self.duration)

    @property
    def idle(self) -> dict[str, float]:
        """The seconds for each cause, the largest first."""
        return idle_by_cause(self.idle_stretches)

    @property
    def kernels(self) -> pd.DataFrame:
        """A row for each kernel: `name`, `calls`, `total`, `share` and `full_name`."""
        import pandas as pd

        frame = pd.DataFrame(self.groups["kernels"], columns=Group._fields)
        return frame[["name", "calls", "total", "share"]].assign(full_name=frame["detail"])

    def rows_of(self, grouping: str, group: Group) -> np.ndarray:
        """Return the positions of a group's events, in order."""
        rows, (kinds, one, other) = self.events.rows, GROUPINGS[grouping]
        alike = (rows[one] == rows[one][group.first]) & (rows[other] == rows[other][group.first])
        return np.flatnonzero(alike & np.isin(rows["kind"], kinds))

    def __repr__(self) -> str:
        return f"<Timeline: {vars(self).get('verdict', 'not finished')}>"


def idle_by_cause(stretches: tuple[Idle, ...]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for each in stretches:
        totals[each.cause] = totals.get(each.cause, 0) + each.time
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))
