"""What was written to a source's variables, as a launch file holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.devices.compiling.symbols import variable_names
from workbench.formats.launch.type_records import LoadedType, TypeTable
from workbench.languages.variables import VariableSet
from workbench.languages.variables.contents import Value
from workbench.languages.variables.uses import Uses
from workbench.runtime.launch.state import LaunchState
from workbench.support.json_fields import Record, entry, field, optional


def variables_record(launches: Sequence[LaunchState], types: TypeTable) -> Record:
    """Return the variables of the source that all these launches are of."""
    variable_set, device = launches[0].definition.variable_set, launches[0].device
    uses = Uses.of_builds(each.build.uses for each in launches)
    return {
        name: [_value_record(each, types) for each in values]
        for name, values in variable_set.portable(device, uses, "A file cannot hold").items()
    }


def _value_record(value: Value, types: TypeTable) -> Record:
    bits = np.packbits(np.frombuffer(value.written, np.uint8))
    return {
        "type": types.add(value.type),
        "data": value.data.hex(),
        "written": bits.tobytes().hex() if b"\0" in value.written else None,
        "targets": dict(value.targets),
        "uncertain": value.uncertain,
    }


def variable_set_from(record: Any, version: int, types: list[LoadedType]) -> VariableSet:
    if version == 2:
        stored = {name: bytes.fromhex(field(record, name, str)) for name in dict(record)}
        names = variable_names(stored)
        return VariableSet({names[name]: [Value.of_bytes(data)] for name, data in stored.items()})
    listed = {name: field(record, name, list) for name in dict(record)}
    return VariableSet({name: [_value(each, types) for each in listed[name]] for name in listed})


def _value(record: Any, types: list[LoadedType]) -> Value:
    ctype, data = entry(record, "type", types).type, bytes.fromhex(field(record, "data", str))
    value, steps = Value.whole(ctype, data), field(record, "targets", dict)
    if (bits := optional(record, "written", str)) is not None:
        marks = np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8))
        value = value._replace(written=marks[: len(data)].tobytes())
    targets = tuple((name, field(steps, name, int)) for name in steps)
    if not (0 < ctype.size == len(data) == len(value.written) and all(steps.values())):
        raise ValueError("a variable's value does not fit its type")
    return value._replace(targets=targets, uncertain=field(record, "uncertain", bool))
