"""One point in a tuning space."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter, itemgetter
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from workbench.errors import ArgumentTypeError, ArgumentValueError, WorkbenchError
from workbench.support.numbers import whole_number
from workbench.support.text import brief

Meta = dict[str, Any]
Hook = Callable[[Meta], object]

FIELDS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "pre_hook", "ir_override")


class _Default(int):
    """A default that can be told from the same number passed by the caller."""


_WARPS, _STAGES, _CTAS = _Default(4), _Default(3), _Default(1)


class _ImmutableError(WorkbenchError, AttributeError):
    pass


class Config:
    """Compile-time settings for a kernel. Immutable and hashable, whatever the key order.

    Only fields that are passed take effect: `Config({})` leaves the block at 256 threads,
    while `Config({}, num_warps=4)` makes it 128. So the two are not equal.

    >>> Config({"TILE": 16}, num_warps=8).all_kwargs()
    {'TILE': 16, 'num_warps': 8, 'num_stages': 3, 'num_ctas': 1}
    """

    __slots__ = ("given_fields", "_key", "names_key", "kwargs", *FIELDS)

    kwargs: Mapping[str, Any]
    num_warps: int
    num_stages: int
    num_ctas: int
    maxnreg: int | None
    pre_hook: Hook | None
    ir_override: str | None
    given_fields: dict[str, Any]
    _key: object
    names_key: str

    def __init__(
        self,
        kwargs: Mapping[str, Any] | None = None,
        num_warps: int = _WARPS,
        num_stages: int = _STAGES,
        num_ctas: int = _CTAS,
        maxnreg: int | None = None,
        pre_hook: Hook | None = None,
        ir_override: str | os.PathLike[str] | None = None,
    ) -> None:
        passed = (num_warps, num_stages, num_ctas, maxnreg, pre_hook, ir_override)
        given = {
            name: _checked_field(name, value)
            for name, value in zip(FIELDS, passed, strict=True)
            if value is not None and not isinstance(value, _Default)
        }
        values = _checked_kwargs(kwargs)
        typed = frozenset(map(_typed, values, values.values()))
        attributes = {
            **dict.fromkeys(FIELDS),
            "num_warps": int(_WARPS),
            "num_stages": int(_STAGES),
            "num_ctas": int(_CTAS),
            **given,
            "kwargs": MappingProxyType(values),
            "given_fields": given,
            "_key": (typed, tuple(given.items())),
            "names_key": sys.intern(" ".join([*values, *given])),
        }
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def all_kwargs(self) -> dict[str, Any]:
        """Return `kwargs` and the fields that are not None, without `pre_hook`."""
        fields = ((name, getattr(self, name)) for name in FIELDS if name != "pre_hook")
        return {**self.kwargs, **{name: value for name, value in fields if value is not None}}

    def settings(self) -> dict[str, Any]:
        """Return `kwargs` and only the fields that were passed."""
        return {**self.kwargs, **self.given_fields}

    def replace(self, **settings: Any) -> Config:
        """Return a copy with these fields set. Names that are not fields go to `kwargs`."""
        return config_of({**self.settings(), **settings})

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise _ImmutableError(f"A Config cannot change. Use config.replace({name}=...).")

    __delattr__ = __setattr__

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Config) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return Config, (dict(self.kwargs), *(self.given_fields.get(name) for name in FIELDS))

    def __repr__(self) -> str:
        fields = "".join(f", {name}={value!r}" for name, value in self.given_fields.items())
        return f"Config({dict(self.kwargs)!r}{fields})"


def config_of(settings: dict[str, Any]) -> Config:
    """Return the config that has these `settings()`. The fields are taken out of the dict."""
    fields = {name: settings.pop(name) for name in FIELDS if name in settings}
    return Config(settings, **fields)


def as_config(value: Any) -> Config:
    """Return `value`, which may be None or a `triton.Config`, as a `Config`."""
    if value is None:
        return Config()
    if isinstance(value, Config):
        return value
    if not (hasattr(value, "kwargs") and hasattr(value, "num_warps")):
        raise ArgumentTypeError(
            f"config must be a wb.Config or a triton.Config, but got {brief(value)}. "
            "For macros, write wb.Config({'NAME': value})."
        )
    fields = {name: getattr(value, name, None) for name in FIELDS}
    # Triton does not remember which fields were passed. Its block always follows num_warps.
    for name, default in (("num_stages", _STAGES), ("num_ctas", _CTAS)):
        if fields[name] == default:
            del fields[name]
    return Config(value.kwargs, **{k: v for k, v in fields.items() if v is not None})


def varied(configs: Sequence[Config]) -> list[str]:
    """Return the names of the settings on which the configs differ, in the order first seen."""
    if not configs:
        return []
    # Each pass runs in C, since a sweep's first page waits for this.
    names = dict.fromkeys(" ".join(dict.fromkeys(map(attrgetter("names_key"), configs))).split())
    keys = list(map(attrgetter("_key"), configs))
    given = map(frozenset, set(map(itemgetter(1), keys)))
    same = frozenset.intersection(*map(itemgetter(0), keys)) | frozenset.intersection(*given)
    constant = {each[0] for each in same}
    return [name for name in names if name not in constant]


@lru_cache(maxsize=1024, typed=True)
def _typed(name: str, value: Any) -> tuple[str, type, Any]:
    """1, 1.0 and True are equal in Python, but are three different macros.

    The cache lets a sweep's configs share these tuples, which saves a sixth of its memory.
    """
    return name, type(value), value


def _checked_field(name: str, value: Any) -> Any:
    if name == "pre_hook":
        if not callable(value):
            raise ArgumentTypeError(f"pre_hook must be a function of meta, but got {brief(value)}.")
        return value
    if name == "ir_override":
        if not isinstance(value, str | os.PathLike):
            raise ArgumentTypeError(f"ir_override must be a path, but got {brief(value)}.")
        return os.fspath(value)
    return whole_number(name, value, least=0 if name == "num_stages" else 1)


def _checked_kwargs(kwargs: Mapping[str, Any] | None) -> dict[str, Any]:
    if kwargs is None:
        return {}
    if not isinstance(kwargs, Mapping):
        raise ArgumentTypeError(f"A Config's kwargs must be a dict, but got {brief(kwargs)}.")
    values = {}
    for name, value in kwargs.items():
        if not (isinstance(name, str) and name.isidentifier()):
            raise ArgumentValueError(f"A Config's kwargs need identifiers as keys, not {name!r}.")
        if name in FIELDS:
            raise ArgumentValueError(
                f"'{name}' is a Config field. Write Config({{...}}, {name}={value!r})."
            )
        try:
            hash(value)
        except TypeError:
            raise ArgumentTypeError(
                f"Config value '{name}' must be hashable, but got {brief(value)}. "
                "To try several values, use wb.Space."
            ) from None
        values[name] = value.item() if isinstance(value, np.generic) else value
    return values
