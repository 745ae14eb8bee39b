"""What a timeline was recorded from, so that one of its kernels can be lifted."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from workbench.devices.compiling.symbols import name_has
from workbench.model.results.events import EventKind
from workbench.model.results.timeline import Timeline
from workbench.runtime.work import Runnable

_works: weakref.WeakKeyDictionary[Timeline, Callable[[], Any]] = weakref.WeakKeyDictionary()


class LiftArguments(NamedTuple):
    name: str
    occurrence: int


def remember(timeline: Timeline, work: Any, holds_no_arrays: bool = False) -> None:
    """A timeline keeps no array alive, so it holds only a function that has nothing but globals."""
    if isinstance(work, FunctionType):
        holds_no_arrays |= not (work.__closure__ or work.__defaults__ or work.__kwdefaults__)
    if holds_no_arrays:
        _works[timeline] = lambda: work
    elif isinstance(work, MethodType) and type(work.__self__).__weakrefoffset__:
        _works[timeline] = weakref.WeakMethod(work)
    elif type(work).__weakrefoffset__:
        _works[timeline] = weakref.ref(work)


def work_of(timeline: Timeline) -> Runnable | Callable[[], object] | None:
    return _works[timeline]() if timeline in _works else None


def lift_arguments(timeline: Timeline, position: int) -> LiftArguments | None:
    """Return those that pick the kernel at that event, or None if it ran inside a CUDA graph."""
    rows, texts = timeline.events
    can_stop = rows["kind"] == EventKind.KERNEL
    if not isinstance(work_of(timeline), Runnable):
        names = [number for number, text in enumerate(texts) if text.endswith("GraphLaunch")]
        graphs = rows["correlation"][
            (rows["kind"] == EventKind.CALL) & np.isin(rows["name"], names)
        ]
        can_stop &= ~np.isin(rows["correlation"], graphs)
    if not can_stop[position]:
        return None
    name = texts[rows["name"][position]]
    has_it = np.array([name_has(name, text) for text in texts])
    alike = np.flatnonzero(can_stop & (has_it[rows["name"]] | has_it[rows["full_name"]]))
    # They are counted as they are launched, which on several streams is not as they start.
    in_order = alike[np.argsort(rows["correlation"][alike], kind="stable")]
    return LiftArguments(name, int(np.argmax(in_order == position)))
