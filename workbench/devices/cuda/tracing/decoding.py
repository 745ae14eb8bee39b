"""Turns CUPTI's activity records, and the log of calls, into events."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.cuda.profiling.cupti import Cupti, text_at
from workbench.devices.cuda.tracing import activity, api_calls
from workbench.devices.cuda.tracing.activity import Records
from workbench.errors import DeviceError
from workbench.model.results.events import (
    EventKind,
    Events,
    Texts,
    copy_name,
    new_rows,
    positions_in,
)

# By CUpti_ActivityMemoryKind. All others are on the GPU.
_MEMORY = {1: "pageable host", 2: "pinned host", 5: "managed", 7: "managed"}
_MARKER_START, _MARKER_END = 2, 4


def decoded(cupti: Cupti, records: Records, lead: int, calls: np.ndarray, texts: Texts) -> Events:
    """CUPTI's clock has a `lead` over that of the calls, which the events keep to.

    `texts` has the calls' files.
    """
    rows = np.concatenate(
        [
            _kernels(records[activity.KERNEL], texts),
            _copies(records[activity.COPY], texts),
            _copies(records[activity.PEER_COPY], texts),
            _fills(records[activity.FILL], texts),
            _ranges(records[activity.MARKER], texts),
        ]
    )
    for field in ("start", "end"):
        rows[field] -= lead
    return Events(np.concatenate([rows, _calls(cupti, calls, texts)]), texts.as_list())


def require_every_kernel(records: Records, calls: np.ndarray) -> None:
    is_launch = api_calls.are_named(calls, api_calls.LAUNCHES_A_KERNEL) & api_calls.have_run(calls)
    launched, recorded = calls["correlation"][is_launch], records[activity.KERNEL]["correlationId"]
    if lost := np.count_nonzero(positions_in(recorded, launched) < 0):
        raise DeviceError(
            f"CUPTI gave no record of {lost:,} of {len(launched):,} launches. That happens if "
            "another profiler takes them. Run one profiler at a time."
        )


def _timed(kind: EventKind, records: np.ndarray, **columns: Any) -> np.ndarray:
    times = {"start": records["start"], "end": records["end"]}
    return new_rows(kind, len(records), correlation=records["correlationId"], **times, **columns)


def _on_gpu(kind: EventKind, records: np.ndarray, **columns: Any) -> np.ndarray:
    return _timed(kind, records, device=records["deviceId"], track=records["streamId"], **columns)


def _kernels(records: np.ndarray, texts: Texts) -> np.ndarray:
    symbols = records["name"]
    return _on_gpu(
        EventKind.KERNEL,
        records,
        name=texts.numbers(symbols, lambda symbol: readable_names(text_at(symbol))[0]),
        full_name=texts.numbers(symbols, lambda symbol: readable_names(text_at(symbol))[1]),
        grid=np.stack([records[f"grid{axis}"] for axis in "XYZ"], axis=1),
        block=np.stack([records[f"block{axis}"] for axis in "XYZ"], axis=1),
        registers=records["registersPerThread"],
        shared_mem=records["staticSharedMemory"] + records["dynamicSharedMemory"],
    )


def _copies(records: np.ndarray, texts: Texts) -> np.ndarray:
    def name(ends: int) -> str:
        return copy_name(*(_MEMORY.get(each, "device") for each in divmod(ends, 256)))

    ends = 256 * records["srcKind"].astype(int) + records["dstKind"]
    return _on_gpu(EventKind.COPY, records, name=texts.numbers(ends, name), bytes=records["bytes"])


def _fills(records: np.ndarray, texts: Texts) -> np.ndarray:
    return _on_gpu(EventKind.FILL, records, name=texts.number("fill"), bytes=records["bytes"])


def _calls(cupti: Cupti, calls: np.ndarray, texts: Texts) -> np.ndarray:
    """A call that could not look for its line, as an allocation, has that of the next one."""
    calls = calls[np.lexsort((calls["start"], calls["thread"]))]
    has_looked = (calls["line"] > 0) | api_calls.are_named(calls, api_calls.NEEDS_NO_LOCK)
    has_looked |= np.diff(calls["thread"], append=-1) != 0
    positions = np.flatnonzero(has_looked)
    placed = calls[positions[np.searchsorted(positions, np.arange(len(calls)))]]
    return new_rows(
        EventKind.CALL,
        len(calls),
        **{field: calls[field] for field in ("start", "end", "correlation")},
        track=calls["thread"],
        name=texts.numbers(calls["id"], api_calls.call_names(cupti).__getitem__),
        file=placed["file"],
        line=placed["line"],
    )


def _ranges(records: np.ndarray, texts: Texts) -> np.ndarray:
    """A range has one record for each end. One that is still open never ends."""
    starts, ends = (records[records["flags"] & flag > 0] for flag in (_MARKER_START, _MARKER_END))
    end_times = np.append(ends["timestamp"].astype(np.int64), np.iinfo(np.int64).max)
    return new_rows(
        EventKind.RANGE,
        len(starts),
        track=starts["threadId"],
        start=starts["timestamp"],
        end=end_times[positions_in(ends["id"], starts["id"])],
        name=texts.numbers(starts["name"], text_at),
    )
