"""Typed access to a foreign JSON document, and the errors for a damaged one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from workbench.errors import FormatError, WorkbenchError

T = TypeVar("T")

# Of lists and objects within one value.
MAX_DEPTH = 32
NESTED = frozenset((list, dict, tuple))

_KINDS: dict[type, str] = {dict: "a JSON object", list: "a list", str: "text"}


def frozen(value: Any, depth: int = 0) -> Any:
    """Return a value that can be hashed: lists as tuples, and objects as tuples of pairs."""
    if type(value) not in NESTED:
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return tuple((key, frozen(value[key], depth + 1)) for key in sorted(value, key=str))
    return tuple(frozen(each, depth + 1) for each in value)


def expect(value: object, kind: type[T], what: str) -> T:
    """Return the value. Raises `ValueError`, which names it as `what`, if it is another type."""
    if not isinstance(value, kind):
        raise ValueError(f"{what} is not {_KINDS[kind]}")
    return value


def member(record: dict[str, Any], key: str, kind: type[T]) -> T:
    """Return a member of a JSON object, or an empty one if it is null or not there."""
    return kind() if record.get(key) is None else expect(record[key], kind, f"'{key}'")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turn the `ValueError` or `RecursionError` of a reader into the user's `FormatError`."""
    try:
        yield
    except WorkbenchError:
        raise
    except RecursionError:
        raise FormatError(f"'{name}' nests values over the limit of {MAX_DEPTH} deep.") from None
    except (ValueError, OverflowError) as error:
        raise FormatError(f"'{name}' is a damaged {kind}: {error}.") from None
