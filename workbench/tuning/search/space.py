"""`wb.Space`: the Cartesian product of some settings' values, made as it is needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, product
from math import prod
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError
from workbench.model.launch.config import Config
from workbench.support.text import brief, suggestion

MAX_VALUES = 100_000


class _Row(dict[str, Any]):
    """The copy of a row that `where` is given."""

    def __missing__(self, key: str) -> Any:
        raise UnknownNameError(
            f"`where` reads {key!r}, which the space does not have.{suggestion(key, self)} "
            f"It has: {', '.join(self)}."
        )


class _WatchedRow(_Row):
    """Also logs the names that are read."""

    def __init__(self, row: dict[str, Any]) -> None:
        super().__init__(row)
        self.read: list[str] = []

    def __getitem__(self, key: str) -> Any:
        self.read.append(key)
        return super().__getitem__(key)


class Space:
    """Every combination of the values that `where`, given each as a dict, accepts.

    Names of `Config` fields set those fields, and other names go to `kwargs`. Iterating gives
    configs. In a sweep, each is laid over the launch's own config.

    >>> [c.kwargs["TILE"] for c in Space(TILE=[8, 16, 32], where=lambda p: p["TILE"] > 8)]
    [16, 32]
    """

    def __init__(
        self, where: Callable[[dict[str, Any]], object] | None = None, **values: Any
    ) -> None:
        if where is not None and not callable(where):
            raise ArgumentTypeError(f"where must be a function of a dict, but got {brief(where)}.")
        self.where = where
        self.choices = {name: _choices(name, given) for name, given in values.items()}

    def rows(self) -> Iterator[dict[str, Any]]:
        for combination in product(*self.choices.values()):
            row = dict(zip(self.choices, combination, strict=True))
            if self.accepts(row):
                yield row

    def accepts(self, row: dict[str, Any]) -> bool:
        return self.where is None or bool(self.where(_Row(row)))

    def names_read_to_reject(self, row: dict[str, Any]) -> list[str] | None:
        """Return None if `where` accepts the row, else the names that it read, in order."""
        watched = _WatchedRow(row)
        if self.where is None or self.where(watched):
            return None
        return [name for name in watched.read if name in row]

    @property
    def unfiltered_size(self) -> int:
        return prod(map(len, self.choices.values()))

    def __iter__(self) -> Iterator[Config]:
        return (Config().replace(**row) for row in self.rows())

    def __len__(self) -> int:
        """The number of configs. With `where`, this walks the whole product."""
        return sum(1 for _ in self.rows()) if self.where else self.unfiltered_size

    def __repr__(self) -> str:
        parts = [f"{name}={list(values)!r}" for name, values in self.choices.items()]
        return f"Space({', '.join([*parts, 'where=...'] if self.where else parts)})"


def _choices(name: str, given: Any) -> tuple[Any, ...]:
    """Return the distinct values in order. A lone value stands for a list of one."""
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    values = list(islice(given, MAX_VALUES + 1)) if several else [given]
    if not 1 <= len(values) <= MAX_VALUES:
        raise ArgumentValueError(f"'{name}' needs between 1 and {MAX_VALUES:,} values to try.")
    configs = dict.fromkeys(Config().replace(**{name: value}) for value in values)
    return tuple(config.settings().get(name) for config in configs)
