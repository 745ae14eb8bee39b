"""A program's run as one zip file. docs/formats.md lists its members.

Its launches are stored as those of a launch file are. Reading it compiles nothing and runs nothing.
"""

from __future__ import annotations

import json
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, Any

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentValueError, FormatError, InvalidLaunchError, warn
from workbench.formats import registry, unpacking
from workbench.formats.launch import archive
from workbench.formats.launch.reader import step_readers
from workbench.formats.launch.writer import manifest_of
from workbench.formats.options import LoadOptions
from workbench.formats.versions import VersionedFormat
from workbench.model import live_objects
from workbench.model.launch.bounds import Dim3
from workbench.model.launch.buffer import Buffer
from workbench.model.results.findings import SourceLocation
from workbench.model.results.run import HostLine, ProgramFinding, Run
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.recorder import LaunchLog
from workbench.support.json_fields import Record, field, optional
from workbench.support.text import count, size

FORMAT = VersionedFormat("kernel-workbench-run", "a run file", current=1)
# For each of the record and the two outputs. Any output that a run keeps fits.
MAX_MEMBER_BYTES = 256 << 20

_RECORD, _STDOUT, _STDERR = "run.json", "stdout.txt", "stderr.txt"
# Where a zip file has the name of its first member.
_FIRST_NAME = 30
# A launch, or why the run has to do without it.
Kept = LaunchState | str


def _with_launches(run: Run, launches: Sequence[Kept]) -> Run:
    """Return the run with these in place of its own, and its findings' positions to match."""
    log, positions = LaunchLog(max(len(launches), 1)), dict[int | None, int]()
    for position, each in enumerate(launches):
        if isinstance(each, LaunchState):
            positions[position] = len(log)
            log.add(each)
    left_out = Counter(each for each in launches if isinstance(each, str))
    log.dropped, log.missed = run.launches.dropped, run.launches.missed + left_out
    notes = (f"{why} ({count(times, 'time')})" for why, times in left_out.items())
    findings = tuple(replace(each, launch=positions.get(each.launch)) for each in run.findings)
    return replace(run, launches=log, findings=findings, warnings=(*run.warnings, *notes))


# Writing.


def _contents(device: Device, launches: Sequence[LaunchState]) -> archive.Contents:
    manifest, regions = manifest_of(device, launches)
    return archive.Contents.of(device, {"kind": "log"} | manifest, regions, _launches)


def _storable(run: Run) -> Run:
    """Leave out the launches that a file cannot hold, so that the rest can still be handed in."""
    kept, room = list[Kept](), archive.MAX_MANIFEST_BYTES
    for launch in run.launches:
        left_out = f"'{launch.kernel.name}' ran, but is not in the file."
        try:
            needed = len(_contents(run.device, [launch.state]).text)
        except ArgumentValueError as error:
            kept.append(f"{left_out} {error}")
            continue
        if needed > room:
            limit = size(archive.MAX_MANIFEST_BYTES)
            kept.append(f"{left_out} Its launches' sources and variables may take {limit}.")
        else:
            kept.append(launch.state)
            room -= needed
    for reason in dict.fromkeys(each for each in kept if isinstance(each, str)):
        warn(reason)
    return _with_launches(run, kept)


def _record(run: Run) -> Record:
    plain = "name device_name emulated options args stdin checked returncode warnings kernels"
    return {
        **FORMAT.header(),
        **{name: getattr(run, name) for name in plain.split()},
        "findings": list(map(asdict, run.findings)),
        "dropped": run.launches.dropped,
        "missed": dict(run.launches.missed),
        "sources": dict(run.sources),
    }


@capture_rules.outside_captures("wb.save")
def _write(run: Run, file: IO[bytes]) -> None:
    states = [each.state for each in run.launches]
    try:
        # A log that was cleared no longer has the launches of its findings.
        run, contents = _with_launches(run, states), _contents(run.device, states)
    except ArgumentValueError:
        run = _storable(run)
        contents = _contents(run.device, [each.state for each in run.launches])
    texts = {_RECORD: json.dumps(_record(run), indent=1), _STDOUT: run.stdout, _STDERR: run.stderr}
    with zipfile.ZipFile(file, "w") as packed:
        for name, text in texts.items():
            if len(data := text.encode()) > MAX_MEMBER_BYTES:
                raise ArgumentValueError(
                    f"A run file holds up to {size(MAX_MEMBER_BYTES)} of sources and input, and as "
                    f"much of each output. Its {name} would have {size(len(data))}."
                )
            packed.writestr(zipfile.ZipInfo(name), data)
        contents.write_to(packed)


WRITER = registry.register_writer(
    registry.Writer(
        registry.NATIVE, FORMAT.noun, Run, _write, also_suits=(".wbr", ".zip"), can_gzip=False
    )
)


# Reading.


def _is_run(path: Path) -> bool:
    if not (head := unpacking.head(path)).startswith(archive.MAGIC):
        return False
    # A file that was cut short has lost its list of members.
    if head.startswith(_RECORD.encode(), _FIRST_NAME):
        return True
    try:
        with zipfile.ZipFile(path) as packed:
            return {_RECORD, _STDOUT} <= packed.NameToInfo.keys()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


@registry.file_readers.register()
def _read(path: Path, options: LoadOptions) -> Run | None:
    if not _is_run(path):
        return None
    options.allow(str(path), "a run", "device")
    return live_objects.note(_load(path, options.device))


@capture_rules.outside_captures("wb.load")
def _load(path: Path, device: str | Device | None) -> Run:
    target = get_device(device)
    with archive.opened(path, FORMAT.noun, target) as packed:
        try:
            record = json.loads(_text(packed, _RECORD, path))
        except json.JSONDecodeError as error:
            raise ValueError(f"{_RECORD} is not valid JSON: {error}") from None
        if not FORMAT.matches(record):
            raise FormatError(f"'{path}' is a zip file, but not a run saved by wb.save.")
        FORMAT.require_readable(record, str(path))
        run = _run(record, target, _text(packed, _STDOUT, path), _text(packed, _STDERR, path))
        if (manifest := archive.read_manifest(packed, path)) is None:
            raise ValueError(f"{archive.MANIFEST} does not list launches")
        launches = archive.read_launches(packed, path, manifest, target, _launches)
        if any(each.launch is not None and each.launch >= len(launches) for each in run.findings):
            raise ValueError("a finding is in a launch that it does not have")
    return _with_launches(run, launches)


def _text(packed: zipfile.ZipFile, name: str, path: Path) -> str:
    if (member := archive.stored(packed, name)).file_size > MAX_MEMBER_BYTES:
        raise FormatError(f"{name} in '{path}' is over the limit of {size(MAX_MEMBER_BYTES)}.")
    return packed.read(member).decode()


def _launches(manifest: Record, device: Device, regions: list[Buffer]) -> list[Kept]:
    """A launch that is too large for this device does not keep the run from opening."""
    found: list[Kept] = []
    for read in step_readers(manifest, device, regions):
        try:
            step = read()
        except InvalidLaunchError as error:
            found.append(f"A launch ran, but is not in the log on {device.name}. {error}")
            continue
        if not isinstance(step, LaunchState):
            raise ValueError("its log has something other than launches")
        found.append(step)
    return found


def _run(record: Record, device: Device, stdout: str, stderr: str) -> Run:
    """Return the run, with no launches in its log."""
    log, missed = LaunchLog(1), field(record, "missed", dict)
    log.dropped = field(record, "dropped", int)
    log.missed.update({reason: field(missed, reason, int) for reason in missed})
    sources = field(record, "sources", dict)
    return Run(
        name=field(record, "name", str),
        device=device,
        device_name=field(record, "device_name", str),
        emulated=field(record, "emulated", bool),
        sources={name: field(sources, name, str) for name in sources},
        options=_texts(record, "options"),
        args=_texts(record, "args"),
        stdin=optional(record, "stdin", str),
        checked=field(record, "checked", bool),
        stdout=stdout,
        stderr=stderr,
        returncode=_signed(record, "returncode"),
        launches=log,
        findings=tuple(map(_finding, field(record, "findings", list))),
        warnings=_texts(record, "warnings"),
        kernels=_texts(record, "kernels"),
    )


def _texts(record: Record, name: str) -> tuple[str, ...]:
    return tuple(field({name: each}, name, str) for each in field(record, name, list))


def _signed(record: Record, name: str) -> int:
    if type(value := record[name]) is not int:
        raise ValueError(f"'{name}' is not a whole number")
    return value


def _index(record: Any, name: str) -> Dim3:
    x, y, z = (field({name: each}, name, int) for each in field(record, name, list))
    return x, y, z


def _host_line(record: Record) -> HostLine | None:
    if (pair := optional(record, "host", list)) is None:
        return None
    named = dict(zip(HostLine._fields, pair, strict=True))
    return HostLine(field(named, "file", str), field(named, "line", int))


def _place(record: Any) -> SourceLocation:
    thread = _index(record, "block"), _index(record, "thread")
    return SourceLocation(*thread, field(record, "file", str), field(record, "line", int))


def _finding(record: Any) -> ProgramFinding:
    return ProgramFinding(
        kind=field(record, "kind", str),
        message=field(record, "message", str),
        advice=field(record, "advice", str),
        places=tuple(map(_place, field(record, "places", list))),
        space=optional(record, "space", str),
        name=optional(record, "name", str),
        index=None if record["index"] is None else _signed(record, "index"),
        count=field(record, "count", int),
        host=_host_line(record),
        launch=optional(record, "launch", int),
    )
