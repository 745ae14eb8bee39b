"""Turns CUPTI's activity records into events."""

from __future__ import annotations

from typing import Any

import numpy as np

from workbench.devices.compiling.symbols import readable_names
from workbench.devices.cuda.profiling.cupti import Cupti, text_at
from workbench.devices.cuda.tracing import activity
from workbench.devices.cuda.tracing.activity import Records
from workbench.devices.cuda.tracing.api_calls import DRIVER_API, RUNTIME_API, Places, shown_calls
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


def decoded(cupti: Cupti, records: Records, places: Places) -> Events:
    """The times are those of CUPTI's clock."""
    texts = Texts()
    rows = [
        _kernels(records[activity.KERNEL], texts),
        _copies(records[activity.COPY], texts),
        _copies(records[activity.PEER_COPY], texts),
        _fills(records[activity.FILL], texts),
        _calls(records[activity.DRIVER], shown_calls(cupti, DRIVER_API), places, texts),
        _calls(records[activity.RUNTIME], shown_calls(cupti, RUNTIME_API), places, texts),
        _ranges(records[activity.MARKER], texts),
    ]
    return Events(np.concatenate(rows), texts.as_list())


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


def _calls(records: np.ndarray, names: dict[int, str], places: Places, texts: Texts) -> np.ndarray:
    records = records[np.isin(records["cbid"], list(names))]
    found = [places.get(each) or ("", 0) for each in records["correlationId"].tolist()]
    return _timed(
        EventKind.CALL,
        records,
        track=records["threadId"],
        name=texts.numbers(records["cbid"], names.__getitem__),
        file=[texts.number(file) for file, _ in found],
        line=[line for _, line in found],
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
