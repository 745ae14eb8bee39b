"""The configs that a search may try, as rows of small integers: one column for each setting."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.config import FIELDS, Config, as_config
from workbench.model.text import brief
from workbench.tuning.space import Space

Row = tuple[int, ...]
Rows = NDArray[np.int32]

# A product this small is listed at the start, and one up to MAX_SCANNED when draws run dry.
MAX_LISTED, MAX_SCANNED = 100_000, 2_000_000
# How many draws in a row may find nothing new.
PATIENCE = 50_000

_REJECTED = "`where` rejects every config"


class Axis:
    """The distinct values of one setting, with numbers first and in order."""

    def __init__(self, values: Iterable[Any]) -> None:
        # 1, 1.0 and True are three values, as they are to a Config.
        distinct = {(type(value), value): value for value in values}
        self.values = sorted(distinct.values(), key=_order)
        self._codes = {(type(value), value): code for code, value in enumerate(self.values)}

    def code(self, value: Any) -> int:
        """Return the value's place, or -1."""
        return self._codes.get((type(value), value), -1)


def is_number(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and not math.isnan(value))


def _order(value: Any) -> tuple[Any, ...]:
    if is_number(value):
        return 0, value, type(value).__name__
    if isinstance(value, tuple):
        return 1, tuple(map(_order, value))
    # A function's repr holds its address, which would make a seed's sequence differ between runs.
    return (2, value) if isinstance(value, str) else (3, type(value).__name__)


class Candidates(ABC):
    """`size` is None if it is not known. A row that was taken is never offered again."""

    axes: list[Axis]
    size: int | None

    @abstractmethod
    def row(self, config: Config) -> Row | None:
        """Return the row of a config, or None if it is not one of these."""

    @abstractmethod
    def config(self, row: Row) -> Config: ...

    @abstractmethod
    def take(self, row: Row) -> bool:
        """Mark a row as tried. False if it was already, or if it is not one of these."""

    @abstractmethod
    def draw(self) -> Row | None:
        """Take a row at random, if any can be found."""

    @abstractmethod
    def pool(self, leaders: Rows, count: int) -> Rows:
        """Return up to `count` rows, many of them near the leaders. `take` may refuse some."""


def candidates(configs: Any, base: Config, rng: np.random.Generator) -> Candidates:
    """Return a Space's rows laid over `base`, or a list's distinct configs."""
    if isinstance(configs, Space):
        if configs._unfiltered_size > MAX_LISTED:
            return _Sampled(configs, base, rng)
        rows = list(configs._rows())
        if not rows:
            raise ArgumentValueError(f"{_REJECTED}.")
        return _Listed([_settings(base, row) for row in rows], rng)
    if isinstance(configs, str | bytes) or not isinstance(configs, Sequence):
        raise ArgumentTypeError(
            f"configs must be a wb.Space or a list of wb.Config, but got {brief(configs)}."
        )
    if not configs:
        raise ArgumentValueError("There are no configs to search: the list is empty.")
    return _Listed([as_config(config).settings() for config in configs], rng)


def _settings(base: Config, row: dict[str, Any]) -> dict[str, Any]:
    """Return `base.replace(**row).settings()`, which is too slow to call for every row."""
    merged = {**base.settings(), **row}
    return {k: v for k, v in merged.items() if v is not None or k not in FIELDS}


class _Absent:
    """Stands for a setting that a config does not have."""


class _Listed(Candidates):
    def __init__(self, settings: list[dict[str, Any]], rng: np.random.Generator) -> None:
        self._names = list(dict.fromkeys(name for each in settings for name in each))
        self.axes = [Axis(each.get(name, _Absent) for each in settings) for name in self._names]
        # Sorted first, so that the order of a recorded sweep tells the search nothing.
        rows = sorted(set(map(self._encode, settings)))
        self.size = len(rows)
        rows = [rows[place] for place in rng.permutation(self.size)]
        self._places = {row: place for place, row in enumerate(rows)}
        self._rows = np.array(rows, np.int32).reshape(self.size, len(self.axes))
        self._free = np.ones(self.size, bool)
        self._shuffled = iter(rows)
        self._rng = rng

    def _encode(self, settings: dict[str, Any]) -> Row:
        pairs = zip(self._names, self.axes, strict=True)
        return tuple(axis.code(settings.get(name, _Absent)) for name, axis in pairs)

    def row(self, config: Config) -> Row | None:
        settings = config.settings()
        row = self._encode(settings)
        return row if row in self._places and settings.keys() <= set(self._names) else None

    def config(self, row: Row) -> Config:
        cells = zip(self._names, self.axes, row, strict=True)
        values = {name: axis.values[code] for name, axis, code in cells}
        return _config({name: value for name, value in values.items() if value is not _Absent})

    def take(self, row: Row) -> bool:
        place = self._places[row]
        free, self._free[place] = self._free[place], False
        return bool(free)

    def draw(self) -> Row | None:
        return next(filter(self.take, self._shuffled), None)

    def pool(self, leaders: Rows, count: int) -> Rows:
        rows: Rows = self._rows[self._free]
        if len(rows) <= count:
            return rows
        changes = np.min([(rows != leader).sum(axis=1) for leader in leaders], axis=0)
        nearest = np.argsort(changes + self._rng.random(len(rows)))
        others = self._rng.choice(nearest[count // 2 :], count // 2, replace=False)
        return rows[np.concatenate([nearest[: count // 2], others])]


def _config(settings: dict[str, Any]) -> Config:
    fields = {name: settings.pop(name) for name in FIELDS if name in settings}
    return Config(settings, **fields)


class _Sampled(Candidates):
    def __init__(self, space: Space, base: Config, rng: np.random.Generator) -> None:
        self._space, self._base, self._rng = space, base, rng
        self._names = list(space._values)
        self.axes = [Axis(values) for values in space._values.values()]
        self._sizes = np.array([len(axis.values) for axis in self.axes])
        self.size = None if space._where else space._unfiltered_size
        self._taken: set[Row] = set()
        self._fresh = self._find()
        first = next(self._fresh, None)
        if first is None:
            raise ArgumentValueError(f"{_REJECTED} that was tried.")
        self._fresh = chain([first], self._fresh)

    def _values(self, row: Row) -> dict[str, Any]:
        cells = zip(self._names, self.axes, row, strict=True)
        return {name: axis.values[code] for name, axis, code in cells}

    def _open(self, row: Row) -> bool:
        return row not in self._taken and self._space._accepts(self._values(row))

    def _random(self, count: int) -> Rows:
        return self._rng.integers(self._sizes, size=(count, len(self._sizes)), dtype=np.int32)

    def _find(self) -> Iterator[Row]:
        misses = 0
        while misses < PATIENCE:
            for row in map(tuple, self._random(256).tolist()):
                misses += 1
                if self._open(row):
                    misses = 0
                    yield row
        if self._space._unfiltered_size <= MAX_SCANNED:
            yield from filter(self._open, product(*map(range, self._sizes)))

    def row(self, config: Config) -> Row | None:
        settings = config.settings()
        pairs = zip(self._names, self.axes, strict=True)
        row = tuple(axis.code(settings.get(name)) for name, axis in pairs)
        held = -1 not in row and self.config(row) == config
        return row if held and self._space._accepts(self._values(row)) else None

    def config(self, row: Row) -> Config:
        return self._base.replace(**self._values(row))

    def take(self, row: Row) -> bool:
        free = self._open(row)
        if free:
            self._taken.add(row)
        return free

    def draw(self) -> Row | None:
        return next(filter(self.take, self._fresh), None)

    def pool(self, leaders: Rows, count: int) -> Rows:
        rows = self._random(count)
        parents = leaders[self._rng.integers(len(leaders), size=count)]
        kept = self._rng.random(rows.shape) > 2 / len(self.axes)
        kept[: count // 4] = False
        return np.where(kept, parents, rows)
