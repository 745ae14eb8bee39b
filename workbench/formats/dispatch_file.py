"""A dispatch as one JSON document, with its sweeps inside. docs/formats.md has the fields."""

from __future__ import annotations

import json
import math
from typing import Any, BinaryIO

from workbench.formats import registry
from workbench.formats.benchmark_file import amount, point_from
from workbench.formats.sweep import sweep_file
from workbench.formats.sweep.records import config_from, config_record
from workbench.formats.versions import VersionedFormat
from workbench.model import live_objects
from workbench.model.results import diagnostics
from workbench.model.results.dispatch import Case, CheckedSize, Dispatch, Export, Span
from workbench.model.results.size_formula import ROUNDINGS, SizeFormula, Term
from workbench.support.json_fields import Record, field

FORMAT = VersionedFormat("kernel-workbench-dispatch", "a dispatch", current=1)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _write(dispatch: Dispatch, file: BinaryIO) -> None:
    record = {
        **{
            name: getattr(dispatch, name)
            for name in ("points", "sources", "fingerprint", "ended_early")
        },
        "configs": list(map(config_record, dispatch.configs)),
        "rule": [each._asdict() | {"base": config_record(each.base)} for each in dispatch.rule],
        "sizes": [
            each._asdict() | {"times": list(map(_finite, each.times)), "best": _finite(each.best)}
            for each in dispatch.sizes
        ],
        "gains": list(map(_finite, dispatch.gains)),
        "warnings": diagnostics.to_pairs(dispatch.warnings),
        "exports": {kind: each._asdict() for kind, each in dispatch.exports.items()},
        "sweeps": [sweep_file.dumps(each).decode().splitlines() for each in dispatch.sweeps],
    }
    file.write(json.dumps(FORMAT.header() | record, allow_nan=False).encode() + b"\n")


registry.register_writer(
    registry.Writer(registry.NATIVE, "a dispatch", Dispatch, _write, also_suits=(".wbd", ".json"))
)


@registry.reader_of(FORMAT)
def _read(document: Record, name: str) -> Dispatch:
    with FORMAT.reading(name):
        return live_objects.note(_checked(_dispatch(document, name)))


def _dispatch(document: Record, name: str) -> Dispatch:
    def each(key: str) -> list[Any]:
        return field(document, key, list)

    return Dispatch(
        points=tuple(map(point_from, each("points"))),
        sweeps=tuple(sweep_file.parse("\n".join(x).encode(), name) for x in each("sweeps")),
        configs=tuple(map(config_from, each("configs"))),
        rule=tuple(map(_case, each("rule"))),
        sizes=tuple(map(_size, each("sizes"))),
        gains=tuple(math.inf if x is None else amount(x) for x in each("gains")),
        sources={
            x: (str(a), _whole(k, 1)) for x, (a, k) in field(document, "sources", dict).items()
        },
        exports={
            kind: Export(field(x, "text", str), field(x, "refusal", str))
            for kind, x in field(document, "exports", dict).items()
        },
        fingerprint=field(document, "fingerprint", str),
        warnings=diagnostics.from_pairs(each("warnings")),
        ended_early=field(document, "ended_early", bool),
    )


def _whole(value: Any, least: float = -math.inf) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{str(value)[:40]!r} is not a whole number that its rule can have")
    return value


def _formula(stored: Any) -> SizeFormula:
    scale, terms, *bounds = stored
    least, most = (None if each is None else _whole(each) for each in bounds)
    made = (
        Term(tuple(map(str, axes)), _whole(factor), _whole(by, 1), ROUNDINGS[ROUNDINGS.index(how)])
        for axes, factor, by, how in terms
    )
    return SizeFormula(_whole(scale), tuple(made), least, most)


def _case(record: Any) -> Case:
    spans = field(record, "spans", dict).items()
    return Case(
        {
            x: Span(_whole(a), _whole(b), _whole(step, 1), _whole(skip, 0))
            for x, (a, b, step, skip) in spans
        },
        point_from(field(record, "fixed", dict)),
        field(record, "position", int),
        config_from(field(record, "base", dict)),
        {x: each and _formula(each) for x, each in field(record, "sized", dict).items()},
        {x: each and _formula(each) for x, each in field(record, "integers", dict).items()},
    )


def _size(record: Any) -> CheckedSize:
    best, *times = (
        math.nan if x is None else amount(x) for x in (record["best"], *record["times"])
    )
    return CheckedSize(
        point_from(field(record, "point", dict)), field(record, "role", str), tuple(times), best
    )


def _checked(dispatch: Dispatch) -> Dispatch:
    axes, total = set(dispatch.points[0] if dispatch.points else ()), len(dispatch.configs)
    points = [*dispatch.points, *(each.point for each in dispatch.sizes)]
    if len(dispatch.points) != len(dispatch.sweeps) or any(set(each) != axes for each in points):
        raise ValueError("its points do not match its sweeps, or each other")
    if any(len(each.times) != total for each in dispatch.sizes):
        raise ValueError("a size does not have a time for each config")
    for case in dispatch.rule:
        formulas = filter(None, [*case.sized.values(), *case.integers.values()])
        used = {axis for each in formulas for term in each.terms for axis in term.axes}
        if case.position >= total or {*case.spans, *case.fixed} != axes or used - {*case.spans}:
            raise ValueError("its rule names a config or an axis that it does not have")
    return dispatch
