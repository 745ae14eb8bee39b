"""Reads the fields of a JSON object from a file, which may hold anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from workbench.support.text import brief

Record = dict[str, Any]
T = TypeVar("T")


def field(record: Any, name: str, kind: type[T]) -> T:
    """Return a field. Raises `ValueError` if it is missing, of another type or a negative int."""
    if not isinstance(record, dict) or name not in record:
        raise ValueError(f"'{name}' is missing")
    value = record[name]
    negative = type(value) is int and value < 0
    if negative or type(value) is not kind:
        raise ValueError(f"'{name}' has {brief(value)}")
    found: T = value
    return found


def optional(record: Any, name: str, kind: type[T]) -> T | None:
    """As `field`, but null gives None."""
    null = isinstance(record, dict) and record.get(name, False) is None
    return None if null else field(record, name, kind)


def entry(record: Any, name: str, table: Sequence[T]) -> T:
    """Return the entry of a table whose position the field holds."""
    position = field(record, name, int)
    if position >= len(table):
        raise ValueError(f"'{name}' is {position:,}, but there are only {len(table):,}")
    return table[position]
