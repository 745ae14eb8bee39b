"""A sweep as JSON Lines: a header, then one line for each trial. docs/files.md has the fields."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from workbench.errors import ArgumentTypeError, FileAccessError, FormatError, WorkbenchError
from workbench.model.bounds import axes, dim3
from workbench.model.config import Config
from workbench.model.sweep import STATUSES, Sweep, Trial
from workbench.model.text import brief

FORMAT, VERSION = "kernel-workbench-sweep", 1
MAX_BYTES = 1 << 30

_HEADER = {"kernel": str, "device": str, "emulated": bool, "method": str, "checked_against": str}


class _Contents(NamedTuple):
    """`length` counts the bytes up to the end of the last whole record."""

    header: dict[str, Any]
    trials: list[tuple[str, Trial]]
    length: int


@contextmanager
def _access(path: Any, verb: str) -> Iterator[Path]:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"A sweep's file must be a path, but got {brief(path)}.")
    try:
        yield Path(path).expanduser()
    except OSError as error:
        raise FileAccessError(f"Cannot {verb} '{path}': {error.strerror or error}.") from error


def load(path: str | os.PathLike[str]) -> Sweep:
    """Read a sweep that `wb.tune(..., save=path)` wrote. This runs no code and changes no file.

    Raises `FormatError`, with the line, for a damaged file. A last line cut short is skipped.
    """
    with _access(path, "read") as file:
        header, trials, _ = _read(file)
    hooked = any(json.loads(key).get("pre_hook") for key, _ in trials)
    return Sweep(
        trials=tuple(trial for _, trial in trials),
        kernel_name=header["kernel"],
        device_name=header["device"],
        emulated=header["emulated"],
        method=header["method"],
        checked_against=header["checked_against"],
        warnings=("Some trials ran with a pre_hook, which a file cannot hold.",) * hooked,
    )


class SweepFile:
    """A file that is being appended to. If it has trials of the same sweep, they are resumed."""

    def __init__(self, path: str | os.PathLike[str], header: dict[str, Any]) -> None:
        self._earlier: dict[str, deque[Trial]] = defaultdict(deque)
        with _access(path, "write") as self._path:
            length = self._adopt(header) if self._path.exists() and self._path.stat().st_size else 0
            self._file = self._path.open("ab")
            self._file.truncate(length)
            if length:
                self._file.write(b"\n")
            else:
                self._write({"format": FORMAT, "version": VERSION, **header})

    def _adopt(self, header: dict[str, Any]) -> int:
        found, trials, length = _read(self._path)
        if changed := [key for key, value in header.items() if found.get(key) != value]:
            raise self.other_sweep(f"these differ: {', '.join(changed)}")
        for key, trial in trials:
            self._earlier[key].append(trial)
        return length

    def other_sweep(self, reason: str) -> FormatError:
        return FormatError(
            f"'{self._path}' holds another sweep ({reason}). Save to a new file, or delete it."
        )

    def resume(self, config: Config, shape: tuple[Any, Any]) -> Trial | None:
        """Return the saved trial of a config, if any. Its grid and block must still be `shape`."""
        saved = self._earlier.get(_key(_stored_config(config)))
        if not saved:
            return None
        trial = saved.popleft()
        if (trial.grid, trial.block) != shape:
            raise self.other_sweep(f"{config} now has another grid or block")
        return replace(trial, config=config)

    def append(self, trial: Trial) -> None:
        names = (
            "status",
            "reason",
            "samples",
            "grid",
            "block",
            "registers",
            "shared_mem",
            "occupancy",
        )
        fields = {name: getattr(trial, name) for name in names}
        self._write({"config": _stored_config(trial.config), **fields})

    def _write(self, record: dict[str, Any]) -> None:
        with _access(self._path, "write"):
            self._file.write(json.dumps(record).encode() + b"\n")
            self._file.flush()

    def close(self) -> None:
        self._file.close()


def _stored_config(config: Config) -> dict[str, Any]:
    """A hook is known by its name, and an override by its contents too."""
    stored: dict[str, Any] = {k: v for k, v in config.settings().items() if k not in config.kwargs}
    plain = (bool, int, float, str, tuple, type(None))
    kwargs = {k: v if isinstance(v, plain) else repr(v) for k, v in config.kwargs.items()}
    stored["kwargs"] = json.loads(json.dumps(kwargs, default=repr))
    if config.pre_hook:
        stored["pre_hook"] = getattr(
            config.pre_hook, "__qualname__", type(config.pre_hook).__name__
        )
    if config.ir_override and (path := Path(config.ir_override).expanduser()).is_file():
        with _access(path, "read"), path.open("rb") as file:
            stored["ir_override_sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
    return stored


def _key(stored: dict[str, Any]) -> str:
    return json.dumps(stored, sort_keys=True)


def _read(path: Path) -> _Contents:
    if not path.is_file() and path.exists():
        raise FormatError(f"'{path}' is not a regular file.")
    if path.stat().st_size > MAX_BYTES:
        raise FormatError(f"'{path}' is over the limit of 1 GiB for a sweep.")
    header: dict[str, Any] | None = None
    trials, position, length = [], 0, 0
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            text = line.removeprefix(b"\xef\xbb\xbf").strip()
            position += len(line)
            if not text:
                continue
            record = _record(text)
            if header is None:
                header = _header(path, record)
            elif record is None and not line.endswith(b"\n"):
                break
            else:
                try:
                    trials.append(_trial(record))
                except (KeyError, TypeError, ValueError, OverflowError, WorkbenchError) as error:
                    cause = f"it lacks {error}" if type(error) is KeyError else error
                    raise FormatError(f"Line {number} of '{path}' is damaged: {cause}") from None
            length = position - (len(line) - len(line.rstrip()))
    return _Contents(header or _header(path, None), trials, length)


def _record(text: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(text.decode())
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _header(path: Path, record: dict[str, Any] | None) -> dict[str, Any]:
    if record is None or record.get("format") != FORMAT:
        raise FormatError(
            f"'{path}' is not a sweep saved by wb.tune: "
            "that is UTF-8 text with a header and then one JSON object on each line."
        )
    if record.get("version") != VERSION:
        raise FormatError(
            f"'{path}' is a sweep of format version {record.get('version')!r}, but this release "
            f"reads version {VERSION}. Update Kernel Workbench."
        )
    for key, kind in _HEADER.items():
        if not isinstance(record.get(key), kind):
            raise FormatError(f"The header of '{path}' is damaged: it lacks a valid '{key}'.")
    return record


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _amount(key: str, value: Any) -> Any:
    if type(value) not in (int, float) or not 0 <= float(value) < math.inf:
        raise ValueError(f"'{key}' has {brief(value)} in place of a number")
    return value


def _trial(record: dict[str, Any] | None) -> tuple[str, Trial]:
    if record is None:
        raise ValueError("it is not a JSON object")
    stored, status, reason = dict(record["config"]), record["status"], record["reason"]
    samples = tuple(float(_amount("samples", each)) for each in record["samples"])
    if status not in STATUSES or not isinstance(reason, str):
        raise ValueError(f"the status {brief(status)} or its reason is not valid")
    if status == "ok" and not samples:
        raise ValueError("its status is ok, but it has no samples")
    names = ("num_warps", "num_stages", "num_ctas", "maxnreg", "ir_override")
    kwargs = {name: _frozen(value) for name, value in dict(stored["kwargs"]).items()}
    config = Config(kwargs, **{name: stored[name] for name in names if name in stored})
    facts: dict[str, Any] = {
        k: dim3(axes(k, record[k])) for k in ("grid", "block") if record[k] is not None
    }
    facts |= {
        key: _amount(key, record[key])
        for key in ("registers", "shared_mem", "occupancy")
        if record[key] is not None
    }
    return _key(stored), Trial(config, status, reason, samples, **facts)
