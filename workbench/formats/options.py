"""The options of `wb.load`, and the refusal of those that a format has no use for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.formats.importers.common.durations import UNITS, unit_named
from workbench.support.text import brief

TABLE_OPTIONS = ("time", "unit", "parameters", "decimal", "status", "ok")

_USES = {
    "device": "chooses within an NVBench file, or places a launch, a graph or a run",
    "benchmark": "chooses within a file of NVBench or Nsight Compute, or a Triton cache folder",
    "time": "names a column of a table, or a measurement of T4 results that have no 'time'",
    "unit": "is for a table, or for T4 results that give no unit",
    "parameters": "names columns of a table",
    "decimal": "is for a table",
    # Before "status", which it needs: `workbench compare` drops unused options in this order.
    "ok": "is for a table",
    "status": "names a column of a table",
}
OPTION_NAMES = tuple(_USES)
_RATE = re.compile(r"([kKMGTP]?)(i?)(?:(B/[sS]|BPS|Bps)|(?i:flops?(?:/s)?))")


def rate_named(word: object) -> tuple[str, float] | None:
    """Return what a unit such as "GB/s" or "TFLOPS" is a rate of, and its size."""
    if not (isinstance(word, str) and (found := _RATE.fullmatch(word.strip()))):
        return None
    size = (1024.0 if found[2] else 1000.0) ** "_kmgtp".index(found[1].lower() or "_")
    return "bytes_per_second" if found[3] else "flops_per_second", size


class UnusedOptionError(ArgumentValueError):
    """The file has no use for `option`."""

    option = ""


@dataclass
class LoadOptions:
    """The keywords of `wb.load`, checked. `ok` and `parameters` become lists."""

    device: Any = None
    benchmark: str | int | None = None
    time: str | None = None
    unit: str | None = None
    parameters: Sequence[str] | None = None
    decimal: str | None = None
    status: str | None = None
    ok: Any = None

    def __post_init__(self) -> None:
        for option, name in (("time", self.time), ("status", self.status)):
            if name is not None and not (name and isinstance(name, str)):
                raise ArgumentTypeError(f"{option} must be a column's name, but got {brief(name)}.")
        if self.ok is not None:
            if self.status is None:
                raise ArgumentValueError("ok= needs status= with the name of its column.")
            self.ok = list(self.ok) if isinstance(self.ok, list | tuple | set) else [self.ok]
        if self.unit is not None and not (unit_named(self.unit) or rate_named(self.unit)):
            raise ArgumentValueError(
                f'unit must be {UNITS}, or for a benchmark a rate such as "GB/s" or "TFLOPS", but '
                f"got {brief(self.unit)}."
            )
        if self.decimal not in (None, ".", ","):
            raise ArgumentValueError(f'decimal must be "." or ",", but got {brief(self.decimal)}.')
        if (given := self.parameters) is not None:
            several = isinstance(given, Iterable) and not isinstance(given, str)
            self.parameters = list(given) if several else [given]  # type: ignore[list-item]
            if not all(isinstance(name, str) for name in self.parameters):
                raise ArgumentTypeError(
                    f"parameters must be a list of columns' names, but got {brief(given)}."
                )

    def allow(self, name: str, kind: str, *usable: str) -> None:
        """Refuse any option that was given but is not `usable` for this `kind` of file."""
        if "unit" in usable and kind != "a benchmark" and rate_named(self.unit):
            raise ArgumentValueError(f"'{name}' is {kind}, whose unit must be {UNITS}.")
        for option, use in _USES.items():
            if option not in usable and getattr(self, option) is not None:
                error = UnusedOptionError(
                    f"'{name}' is {kind}, which has no use for {option}=. That option {use}."
                )
                error.option = option
                raise error
