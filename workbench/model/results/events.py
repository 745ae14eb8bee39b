"""What happened on the GPU and on the host, as a table that can hold millions of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

MAX_EVENTS = 5_000_000
# In nanoseconds. It is about a year, and sums of such times still fit.
LONGEST = 1 << 55


class EventKind(IntEnum):
    """The first three run on a GPU. A call is of CUDA, a range is NVTX's, and an op PyTorch's."""

    KERNEL = 0
    COPY = 1
    FILL = 2
    CALL = 3
    RANGE = 4
    OP = 5


# Times are nanoseconds. `track` is a stream on the GPU, and a thread on the host. Work on the GPU
# has the `correlation` of the call that queued it. From there on, zero means unknown.
EVENT = np.dtype(
    [
        ("kind", "u1"),
        ("device", "<u2"),
        ("track", "<i8"),
        ("start", "<i8"),
        ("end", "<i8"),
        ("correlation", "<i8"),
        ("grid", "<u4", 3),
        ("block", "<u2", 3),
        ("registers", "<u2"),
        ("shared_mem", "<u4"),
        ("bytes", "<i8"),
        ("line", "<u4"),
        ("name", "<u4"),
        ("full_name", "<u4"),
        ("op", "<u4"),
        ("shapes", "<u4"),
        ("file", "<u4"),
        ("code", "<u4"),
    ]
)
# These hold positions in a list of texts, whose first is empty.
TEXT_FIELDS = "name", "full_name", "op", "shapes", "file", "code"


class Events(NamedTuple):
    rows: np.ndarray
    texts: list[str]

    def on_gpu(self) -> np.ndarray:
        return self.rows[self.rows["kind"] <= EventKind.FILL]

    def between(self, began: int, ended: int) -> Events:
        """Return those of that time, cut to it, and counted from its start."""
        rows = self.rows[(self.rows["end"] >= began) & (self.rows["start"] <= ended)]
        for field in ("start", "end"):
            rows[field] = rows[field].clip(began, ended) - began
        return Events(rows, self.texts)


class Texts:
    """Numbers each distinct text."""

    def __init__(self, texts: Iterable[str] = ("",)) -> None:
        self._numbers = {text: number for number, text in enumerate(texts)}

    def number(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))

    def numbers(self, keys: np.ndarray, text_of: Callable[[Any], str]) -> np.ndarray:
        """Return the number of each key's text, which is worked out once for equal keys."""
        distinct, positions = np.unique(keys, return_inverse=True)
        numbers = [self.number(text_of(key)) for key in distinct.tolist()]
        found: np.ndarray = np.take(numbers, positions)
        return found

    def as_list(self) -> list[str]:
        return list(self._numbers)


def joined(parts: Iterable[Events]) -> Events:
    texts, every = Texts(), []
    for rows, own in parts:
        every.append(rows := rows.copy())
        numbers = np.array([texts.number(text) for text in own])
        for field in TEXT_FIELDS:
            rows[field] = numbers[rows[field]]
    return Events(np.concatenate(every), texts.as_list())


def new_rows(kind: EventKind, count: int, **columns: Any) -> np.ndarray:
    rows = np.zeros(count, EVENT)
    rows["kind"] = kind
    for name, values in columns.items():
        rows[name] = values
    return rows


def copy_name(source: str, target: str) -> str:
    """Each end is "device", "managed", or ends in "host"."""
    return f"copy from {source} to {target}"


def positions_in(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return where each of `wanted` first stands in `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)
