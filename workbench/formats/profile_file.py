"""A profile as one JSON document. docs/formats.md has the fields."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from workbench.formats import registry
from workbench.formats.versions import VersionedFormat
from workbench.model import live_objects
from workbench.model.results import diagnostics
from workbench.model.results.instructions import Instruction, InstructionCounts
from workbench.model.results.profile import BOUNDS, Access, Cause, Experiment, Profile
from workbench.support.json_fields import Record, field, optional
from workbench.support.text import brief

FORMAT = VersionedFormat("kernel-workbench-profile", "a profile", current=1)
_TEXTS = (
    *("kernel_name", "device_name", "arch", "method", "why_not_measured", "settings"),
    *("source", "lexer", "verdict"),
)
_LEXERS = ("cuda", "python")

T = TypeVar("T")


def _record(profile: Profile) -> Record:
    return {
        **{name: getattr(profile, name) for name in (*_TEXTS, "measured", "time", "bound")},
        "mean_active_lanes": profile.mean_active_lanes,
        "metrics": dict(profile.metrics),
        "causes": [
            each._asdict() | {"experiment": each.experiment and each.experiment._asdict()}
            for each in profile.causes
        ],
        "warnings": diagnostics.to_pairs(profile.warnings),
        "accesses": profile.accesses,
        "active_lanes": list(profile.active_lanes.items()),
        "instructions": [each._replace(stalls=dict(each.stalls)) for each in profile.instructions],
        "kernels": list(map(_record, profile.kernels)),
        "previous": profile.previous and _record(profile.previous),
    }


def _write(profile: Profile, file: BinaryIO) -> None:
    file.write(json.dumps(FORMAT.header() | _record(profile), allow_nan=False).encode() + b"\n")


registry.register_writer(
    registry.Writer(registry.NATIVE, "a profile", Profile, _write, also_suits=(".wbp", ".json"))
)


@registry.reader_of(FORMAT)
def _read(document: Record, name: str) -> Profile:
    with FORMAT.reading(name):
        return live_objects.note(_profile(document))


def _profile(record: Record) -> Profile:
    texts: Record = {name: field(record, name, str) for name in _TEXTS}
    texts["lexer"] = texts["lexer"] if texts["lexer"] in _LEXERS else "text"
    if (bound := optional(record, "bound", str)) not in (None, *BOUNDS):
        raise ValueError(f"'bound' has {brief(bound)}")
    last, previous = texts["source"].count("\n") + 1, optional(record, "previous", dict)

    def line(value: Any) -> int:
        if type(value) is not int or not 0 < value <= last:
            raise ValueError(f"it refers to line {brief(value)}, which its source does not have")
        return value

    def each(name: str, read: Callable[[Any], T]) -> tuple[T, ...]:
        return tuple(map(read, field(record, name, list)))

    return Profile(
        **texts,
        measured=field(record, "measured", bool),
        time=_unless_null(record.get("time")),
        bound=bound,
        mean_active_lanes=_unless_null(record.get("mean_active_lanes")),
        metrics={name: _number(v, -math.inf) for name, v in field(record, "metrics", dict).items()},
        causes=each("causes", lambda item: _cause(item, line)),
        warnings=diagnostics.from_pairs(field(record, "warnings", list)),
        accesses=each("accesses", lambda item: _access(line, *item)),
        active_lanes={line(n): _number(lanes) for n, lanes in field(record, "active_lanes", list)},
        instructions=each("instructions", lambda item: _instruction(line, *item)),
        kernels=each("kernels", _profile),
        previous=_profile(previous) if previous else None,
    )


def _number(value: Any, above: float = -1e-9) -> Any:
    if type(value) not in (int, float) or not above < float(value) < math.inf:
        raise ValueError(f"it has {brief(value)} in place of a number")
    return value


def _unless_null(value: Any) -> Any:
    return None if value is None else _number(value)


def _access(
    line: Callable[[Any], int], number: Any, space: Any, action: Any, *amounts: Any
) -> Access:
    where = None if number is None else line(number)
    return Access(where, str(space), str(action), *(_number(each, above=0) for each in amounts))


def _instruction(
    line: Callable[[Any], int], offset: Any, text: Any, lines: Any, stalls: Any, counts: Any
) -> Instruction:
    return Instruction(
        int(_number(offset)),
        str(text),
        tuple(map(line, lines)),
        {str(reason): int(_number(samples)) for reason, samples in dict(stalls).items()},
        None if counts is None else InstructionCounts(*(int(_number(each)) for each in counts)),
    )


def _cause(record: Any, line: Callable[[Any], int]) -> Cause:
    kind, evidence, advice = (field(record, name, str) for name in ("kind", "evidence", "advice"))
    lines, tried = (
        tuple(map(line, field(record, "lines", list))),
        optional(record, "experiment", dict),
    )
    gain = _unless_null(record.get("gain"))
    return Cause(kind, lines, evidence, advice, gain, _experiment(tried) if tried else None)


def _experiment(record: Record) -> Experiment:
    def sizes(value: Any) -> Any:
        return tuple(map(_number, value)) if isinstance(value, list) else _number(value)

    settings = {name: sizes(value) for name, value in field(record, "settings", dict).items()}
    grid = optional(record, "grid", list)
    time, start = (_number(record.get(name), above=0) for name in ("time", "start_time"))
    return Experiment(
        field(record, "kernel_name", str), settings, sizes(grid) if grid else None, time, start
    )
