"""The configs that a search may try: a list of them, or a space that is too large to list."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import Any

import numpy as np

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.model.launch.config import FIELDS, Config, as_config, config_of
from workbench.support.text import brief
from workbench.tuning.search.axis import Row, Rows, SettingAxis
from workbench.tuning.search.space import Space

# A space with up to `MAX_LISTED` combinations is listed at the start, and a larger one is sampled.
# If sampling finds no more rows, one with up to `MAX_ENUMERATED` is then enumerated.
MAX_LISTED, MAX_ENUMERATED = 100_000, 10_000_000
# A sampling method is given up after this many rejected or repeated rows in succession.
MAX_MISSES = 30_000

_REJECTED = "`where` rejects every config"


class Candidates(ABC):
    """A set of configs, each encoded as a row. `size` is None if it is not known."""

    axes: list[SettingAxis]
    size: int | None

    @abstractmethod
    def row(self, config: Config) -> Row | None:
        """Return the row of a config, or None if it is not one of these."""

    @abstractmethod
    def config(self, row: Row) -> Config: ...

    @abstractmethod
    def take(self, row: Row) -> bool:
        """Mark a row as tried. False if it was already, or if `where` rejects it."""

    @abstractmethod
    def draw(self) -> Row | None:
        """Take a row at random, if any can be found."""

    @abstractmethod
    def pool(self, best: Rows, count: int) -> Rows:
        """Return up to `count` rows, many of them near the `best`. `take` may refuse some."""


def candidates(configs: Any, base: Config, rng: np.random.Generator) -> Candidates:
    """Return a Space's rows laid over `base`, or a list's distinct configs."""
    if isinstance(configs, Space):
        if configs.unfiltered_size > MAX_LISTED:
            return _Sampled(configs, base, rng)
        # This is base.replace(**row).settings(), without the cost of a Config for every row.
        start = base.settings()
        rows = [
            {k: v for k, v in (start | row).items() if v is not None or k not in FIELDS}
            for row in configs.rows()
        ]
        if not rows:
            raise ArgumentValueError(f"{_REJECTED}.")
        return _Listed(rows, rng)
    if isinstance(configs, str | bytes) or not isinstance(configs, Sequence):
        raise ArgumentTypeError(
            f"configs must be a wb.Space or a list of wb.Config, but got {brief(configs)}."
        )
    if not configs:
        raise ArgumentValueError("There are no configs to search: the list is empty.")
    return _GivenList([as_config(config) for config in configs], rng)


class _Absent:
    """Stands for a setting that a config does not have."""


class _Listed(Candidates):
    """Configs that are few enough to hold in one array."""

    def __init__(self, settings: list[dict[str, Any]], rng: np.random.Generator) -> None:
        self._names = list(dict.fromkeys(chain.from_iterable(settings)))
        self.axes = [
            SettingAxis(each.get(name, _Absent) for each in settings) for name in self._names
        ]
        # Sorted, so that the order of a recorded sweep tells the search nothing.
        rows = sorted(set(map(self._encode, settings)))
        self.size = len(rows)
        self._indices = {row: index for index, row in enumerate(rows)}
        self._columns = np.array(rows, np.int32).reshape(self.size, len(self.axes)).T.copy()
        self._free = np.ones(self.size, bool)
        self._rng = rng
        # Sorting by log weight plus Gumbel noise is weighted sampling without replacement.
        keys = rng.gumbel(size=self.size)
        for axis, codes in zip(self.axes, self._columns, strict=True):
            keys += np.log(axis.weights)[codes]
        self._shuffled = map(rows.__getitem__, np.argsort(-keys))

    def _encode(self, settings: dict[str, Any]) -> Row:
        pairs = zip(self._names, self.axes, strict=True)
        return tuple([axis.code(settings.get(name, _Absent)) for name, axis in pairs])

    def row(self, config: Config) -> Row | None:
        settings = config.settings()
        row = self._encode(settings)
        return row if row in self._indices and settings.keys() <= set(self._names) else None

    def config(self, row: Row) -> Config:
        cells = zip(self._names, self.axes, row, strict=True)
        given = {name: a.values[code] for name, a, code in cells if a.values[code] is not _Absent}
        return config_of(given)

    def take(self, row: Row) -> bool:
        index = self._indices[row]
        free, self._free[index] = self._free[index], False
        return bool(free)

    def draw(self) -> Row | None:
        return next(filter(self.take, self._shuffled), None)

    def pool(self, best: Rows, count: int) -> Rows:
        indices = np.flatnonzero(self._free)
        if len(indices) > count:
            changes = [(self._columns != row[:, None]).sum(axis=0, dtype=np.int32) for row in best]
            keys = np.min(changes, axis=0)[indices] + self._rng.random(len(indices))
            near, far = np.split(indices[np.argsort(keys)], [count // 2])
            indices = np.concatenate([near, self._rng.choice(far, count // 2, replace=False)])
        # Shuffled, since the first of rows that look equally good is the one chosen.
        return self._columns[:, self._rng.permutation(indices)].T


class _GivenList(_Listed):
    """A list of configs. It hands back the caller's own objects."""

    def __init__(self, configs: list[Config], rng: np.random.Generator) -> None:
        super().__init__([config.settings() for config in configs], rng)
        self._configs = {self._encode(each.settings()): each for each in reversed(configs)}

    def config(self, row: Row) -> Config:
        return self._configs[row]


class _Sampled(Candidates):
    """A space that is too large to list, and from which rows are drawn as needed."""

    def __init__(self, space: Space, base: Config, rng: np.random.Generator) -> None:
        self._space, self._base, self._rng = space, base, rng
        self._names = list(space.choices)
        self.axes = [SettingAxis(values) for values in space.choices.values()]
        self.size = None if space.where else space.unfiltered_size
        self._sizes = np.array([len(axis.values) for axis in self.axes])
        self._cumulative = [np.cumsum(axis.weights) / axis.weights.sum() for axis in self.axes]
        self._taken: set[Row] = set()
        self._accepted: list[Row] = []
        fresh = chain(self._rejection_sampled(), self._repaired(), self._enumerated())
        if (first := next(fresh, None)) is None:
            raise ArgumentValueError(
                f"{_REJECTED} that was tried, in a sample of the space. If it accepts a few, "
                "narrow the values or pass a list of those configs."
            )
        self._fresh = chain([first], fresh)

    def _values(self, row: Sequence[int]) -> dict[str, Any]:
        cells = zip(self._names, self.axes, row, strict=True)
        return {name: axis.values[code] for name, axis, code in cells}

    def _is_available(self, row: Row) -> bool:
        return row not in self._taken and self._space.accepts(self._values(row))

    def row(self, config: Config) -> Row | None:
        settings = config.settings()
        pairs = zip(self._names, self.axes, strict=True)
        row = tuple(axis.code(settings.get(name)) for name, axis in pairs)
        matches = -1 not in row and self.config(row) == config
        return row if matches and self._space.accepts(self._values(row)) else None

    def config(self, row: Row) -> Config:
        return self._base.replace(**self._values(row))

    def take(self, row: Row) -> bool:
        if free := self._is_available(row):
            self._taken.add(row)
            self._accepted.append(row)
        return free

    def draw(self) -> Row | None:
        return next(filter(self.take, self._fresh), None)

    def pool(self, best: Rows, count: int) -> Rows:
        """A quarter are random. The rest are `best` rows with about two values mutated."""
        rng, shape = self._rng, (count, len(self.axes))
        parents, drawn = best[rng.integers(len(best), size=count)], self._random(count)
        steps = rng.choice([-1, 1], shape) * np.maximum(self._sizes / 2, 1) ** rng.random(shape)
        stepped = np.clip(parents + steps.astype(np.int32), 0, self._sizes - 1)
        changed = rng.random(shape) < min(2 / np.count_nonzero(self._sizes > 1), 0.7)
        rows = np.where(changed, np.where(rng.random(shape) < 0.5, stepped, drawn), parents)
        rows[: count // 4] = drawn[: count // 4]
        return rows.astype(np.int32)

    def _random(self, count: int) -> Rows:
        codes = [cdf[:-1].searchsorted(self._rng.random(count)) for cdf in self._cumulative]
        return np.array(codes, np.int32).T

    def _rejection_sampled(self) -> Iterator[Row]:
        misses = 0
        while misses < MAX_MISSES:
            for row in map(tuple, self._random(256).tolist()):
                misses += 1
                if self._is_available(row):
                    misses = 0
                    yield row

    def _repaired(self) -> Iterator[Row]:
        """Find rows that rejection sampling would not, by repairing rejected ones.

        A `where` that joins its rules with `and` stops reading at the one that fails. So the values
        that it read last are redrawn, and a change is kept unless `where` then stops sooner.
        """
        rng = random.Random(int(self._rng.integers(1 << 62)))
        sizes, columns = self._sizes.tolist(), {name: n for n, name in enumerate(self._names)}
        misses = 0
        while misses < MAX_MISSES:
            row, read = self._repair_start(rng), list[str]()
            changed = row
            for _ in range(300):
                misses += 1
                rejection = self._space.names_read_to_reject(self._values(changed))
                if rejection is None and tuple(changed) not in self._taken:
                    misses = 0
                    yield tuple(changed)
                if not rejection:
                    break
                if len(rejection) >= len(read):
                    row, read = changed, rejection
                changed = row.copy()
                for name in read[-rng.randint(1, 3) :]:
                    changed[columns[name]] = rng.randrange(sizes[columns[name]])

    def _repair_start(self, rng: random.Random) -> list[int]:
        """Return a mutated accepted row, or one of small values, which tend to meet limits."""
        sizes = self._sizes.tolist()
        if self._accepted and rng.random() < 0.5:
            row = list(rng.choice(self._accepted))
            for column in rng.choices(range(len(row)), k=2):
                row[column] = rng.randrange(sizes[column])
            return row
        skew = rng.uniform(1, 6)
        return [int(size * rng.random() ** skew) for size in sizes]

    def _enumerated(self) -> Iterator[Row]:
        # A `where` that has accepted nothing is most likely a mistake, not worth a long wait.
        if self._space.unfiltered_size <= (MAX_ENUMERATED if self._taken else MAX_ENUMERATED // 20):
            yield from filter(self._is_available, product(*map(range, self._sizes)))
