"""A sweep as JSON Lines: a header, a line for each trial, and one for the finals.

docs/formats.md has the fields.
"""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from workbench.errors import ArgumentValueError, FormatError, WorkbenchError
from workbench.formats import registry, unpacking
from workbench.formats.options import LoadOptions
from workbench.formats.sweep.records import config_key, samples_from, trial_from, trial_record
from workbench.formats.versions import VersionedFormat
from workbench.model.results.diagnostics import Diagnostic, DiagnosticKind, remark
from workbench.model.results.sweep import RIGHT, Sweep, Trial, as_finalist
from workbench.support.json_fields import Record
from workbench.support.text import brief

VERSION = 2
FORMAT = VersionedFormat("kernel-workbench-sweep", "a sweep", VERSION, oldest=2)
MAX_BYTES = 1 << 30
NO_FINALS = remark("The file holds no finals, so its leaders were not timed side by side.")
HOOK_NOTE = Diagnostic(
    DiagnosticKind.HOOK_NOT_STORED, "Some trials ran with a pre_hook, which a file cannot hold."
)

_FIRST_LINE = re.compile(rf'\s*\{{[^\n]*"format"\s*:\s*"{FORMAT.tag}"')
_HEADER = {
    "kernel": str,
    "device": str,
    "emulated": bool,
    "method": str,
    "checked_against": str,
    "source": str,
    "versions": dict,
}
_PARSE_ERRORS = (KeyError, TypeError, ValueError, OverflowError, RecursionError, WorkbenchError)


class SavedTrial(NamedTuple):
    """A trial's line. `key` identifies the config, which ran with `launch`, `timeout` and `data`.

    With `retry`, its failure may not have been the config's fault.
    """

    key: str
    trial: Trial
    launch: Any
    timeout: Any
    data: Any
    retry: Any


class Finals(NamedTuple):
    """The last line. `samples` is by trial number, and `start_key` identifies `start`'s config."""

    samples: dict[int, tuple[float, ...]]
    start: Trial
    start_key: str
    warnings: tuple[str, ...]
    objective: str
    maximize: bool


@dataclass
class SweepContents:
    """A parsed file. `length` counts the bytes up to the end of the last whole record."""

    header: Record
    saved: list[SavedTrial] = field(default_factory=list)
    finals: Finals | None = None
    length: int = 0


def line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def header_line(header: Record) -> bytes:
    return line(FORMAT.header() | header)


# How every header of this version starts.
OPENING = header_line({})[:-2]


def finals_line(
    samples: dict[int, tuple[float, ...]],
    start: Trial,
    warnings: Iterable[str],
    objective: str,
    maximize: bool = False,
) -> bytes:
    timed = [{"trial": number, "samples": each} for number, each in samples.items()]
    start_record = trial_record(start) | {"finalist": start.finalist}
    ranking = {} if objective == "time" else {"objective": objective, "maximize": maximize}
    return line({"finals": timed, "start": start_record, "warnings": list(warnings), **ranking})


def dumps(sweep: Sweep) -> bytes:
    """Return a finished sweep as a file's bytes, which can be read but not resumed."""
    header = {
        "kernel": sweep.kernel_name,
        "source": sweep.source or "",
        "device": sweep.device_name,
        "versions": dict(sweep.versions),
        "emulated": sweep.emulated,
        "method": sweep.method,
        "checked_against": sweep.checked_against,
        **({"for_triton": True} if sweep.for_triton else {}),
    }
    finalists = {n: trial.samples for n, trial in enumerate(sweep.trials) if trial.finalist}
    trials = (line(trial_record(trial)) for trial in sweep.trials)
    ranking = sweep.objective, sweep.maximize
    closing = finals_line(finalists, sweep.start, sweep.warnings, *ranking) if sweep.start else b""
    return b"".join([header_line(header), *trials, closing])


def is_resumable(path: Path) -> bool:
    """Tell whether `wb.tune` wrote the file: only then does its header say what was tuned."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        ours = file.read(len(OPENING)) == OPENING
        header = _record(OPENING + file.readline(MAX_BYTES)) if ours else None
    return header is not None and "source_hash" in header


def _require_ours(sweep: Sweep) -> None:
    if sweep.checked_against == "unknown":
        raise ArgumentValueError(
            "This sweep is another tuner's, and our format has no place for all that it holds. "
            "End the name in .csv, .t4.json, .html or .py, or choose a format."
        )


def _write(sweep: Sweep, file: BinaryIO) -> None:
    file.write(dumps(sweep))


WRITER = registry.register_writer(
    registry.Writer(
        registry.NATIVE,
        "a sweep in JSON Lines",
        Sweep,
        _write,
        also_suits=(".jsonl", ".ndjson", ".txt"),
        check=_require_ours,
    )
)


@registry.file_readers.register()
def _read_plain(path: Path, options: LoadOptions) -> Sweep | None:
    """Read a plain UTF-8 file a line at a time, so it may be larger than other formats."""
    if not _FIRST_LINE.match(unpacking.head(path).decode(errors="replace")):
        return None
    options.allow(str(path), "one of our own sweeps")
    return _sweep(read(path))


@registry.text_readers.register(priority=1)
def _read_text(text: str, name: str, options: LoadOptions) -> Sweep | None:
    """Read a file that was gzipped, or saved again in another encoding."""
    if not _FIRST_LINE.match(text[: unpacking.HEAD]):
        return None
    options.allow(name, "one of our own sweeps")
    return parse(text.encode(), name)


def parse(data: bytes, name: str) -> Sweep:
    return _sweep(_contents(io.BytesIO(data), name))


def read(path: Path) -> SweepContents:
    """Parse a file, skipping a last line that is cut short. Damage is a `FormatError`."""
    if path.stat().st_size > MAX_BYTES:
        raise FormatError(f"'{path}' is over the limit of 1 GiB for a sweep.")
    with path.open("rb") as file:
        return _contents(file, str(path))


def _sweep(contents: SweepContents) -> Sweep:
    header, finals = contents.header, contents.finals
    trials = [saved.trial for saved in contents.saved]
    for number, samples in finals.samples.items() if finals else ():
        trials[number] = as_finalist(trials[number], samples)
    warnings = list(finals.warnings if finals else ())
    if not finals:
        warnings.append(NO_FINALS)
    # wb.save gives an interrupted sweep a last line too, but with no finalist in it.
    finished = finals and (finals.samples or not any(t.status in RIGHT for t in trials))
    if any("pre_hook" in json.loads(saved.key) for saved in contents.saved):
        warnings.append(HOOK_NOTE)
    return Sweep(
        trials=tuple(trials),
        kernel_name=header["kernel"],
        device_name=header["device"],
        emulated=header["emulated"],
        method=header["method"],
        checked_against=header["checked_against"],
        warnings=tuple(warnings),
        start=finals.start if finals else None,
        source=header["source"],
        versions={k: str(v) for k, v in header["versions"].items()},
        for_triton=header.get("for_triton") is True,
        ended_early=not finished,
        objective=finals.objective if finals else "time",
        maximize=bool(finals and finals.maximize),
    )


def _contents(lines: Iterable[bytes], name: str) -> SweepContents:
    contents: SweepContents | None = None
    position = 0
    for number, raw in enumerate(lines, start=1):
        text = raw.removeprefix(b"\xef\xbb\xbf").strip()
        position += len(raw)
        if not text:
            continue
        record = _record(text)
        if contents is None:
            contents = SweepContents(_header(name, record))
        elif record is None and not raw.endswith(b"\n"):
            break
        else:
            try:
                _add(contents, record)
            except _PARSE_ERRORS as error:
                cause = f"it lacks {error}" if type(error) is KeyError else error
                raise FormatError(f"Line {number} of '{name}' is damaged: {cause}") from None
        contents.length = position - (len(raw) - len(raw.rstrip()))
    return contents or SweepContents(_header(name, None))


def _record(text: bytes) -> Record | None:
    try:
        record = json.loads(text.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _header(name: str, record: Record | None) -> Record:
    if record is None or not FORMAT.matches(record):
        raise FormatError(
            f"'{name}' is not a sweep saved by wb.tune: "
            "that is UTF-8 text with a header and then one JSON object on each line."
        )
    FORMAT.require_readable(record, name)
    for key, kind in _HEADER.items():
        if not isinstance(record.get(key), kind):
            raise FormatError(f"The header of '{name}' is damaged: it lacks a valid '{key}'.")
    return record


def _add(contents: SweepContents, record: Record | None) -> None:
    if record is None:
        raise ValueError("it is not a JSON object")
    if "finals" in record:
        contents.finals = _finals(contents, record)
        return
    trial = trial_from(record)
    saved = SavedTrial(
        config_key(record["config"]), trial, *map(record.get, SavedTrial._fields[2:])
    )
    if "replaces" in record:
        contents.saved[_number(contents, record["replaces"])] = saved
    else:
        contents.saved.append(saved)
    # Finals hold only for the trials that came before them.
    contents.finals = None


def _finals(contents: SweepContents, record: Record) -> Finals:
    samples = {_number(contents, f["trial"]): samples_from(f["samples"]) for f in record["finals"]}
    if not all(each and contents.saved[n].trial.status in RIGHT for n, each in samples.items()):
        raise ValueError("a finalist has no samples, or had failed")
    start, warnings = record["start"], record["warnings"]
    if not (isinstance(warnings, list) and all(isinstance(each, str) for each in warnings)):
        raise ValueError(f"'warnings' has {brief(warnings)} in place of a list of sentences")
    trial = replace(trial_from(start), finalist=start["finalist"] is True)
    objective = record.get("objective", "time")
    if objective != "time" and not any(objective in each.trial.metrics for each in contents.saved):
        raise ValueError(f"no trial has the objective {brief(objective)}")
    ranking = objective, record.get("maximize") is True
    return Finals(samples, trial, config_key(start["config"]), tuple(warnings), *ranking)


def _number(contents: SweepContents, value: Any) -> int:
    if type(value) is not int or not 0 <= value < len(contents.saved):
        raise ValueError(f"it refers to trial {brief(value)}, which the file does not have")
    return value
