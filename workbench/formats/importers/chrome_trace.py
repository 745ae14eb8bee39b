"""The Chrome traces that PyTorch's profiler and `wb.save` write."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import Any

import numpy as np

from workbench.analysis.timelines.attribution import shapes_text
from workbench.analysis.timelines.summary import timeline_of
from workbench.devices.compiling.symbols import readable_names
from workbench.errors import FormatError
from workbench.formats import registry
from workbench.formats.exporters.chrome_trace import CATEGORIES, FORMAT, NUMBERS, TEXTS
from workbench.formats.importers.common.json_values import expect, member, reading
from workbench.formats.options import LoadOptions
from workbench.formats.timeline_file import read_origin
from workbench.model import live_objects
from workbench.model.results.events import EVENT, LONGEST, EventKind, Events, Texts, copy_name
from workbench.model.results.sweep import UNKNOWN_DEVICE
from workbench.model.results.timeline import Timeline, TimelineOrigin
from workbench.support.json_fields import Record
from workbench.support.text import brief

_KINDS = {name: kind for kind, name in CATEGORIES.items()} | {"cuda_driver": EventKind.CALL}
# Such as "Memcpy HtoD (Pageable -> Device)".
_COPY = re.compile(r"Memcpy (.)to(.)(?: \((.*) -> (.*)\))?")
_NO_WORK = "This trace has no kernel, copy or fill. Record with ProfilerActivity.CUDA for those."
_SLOWED = (
    "PyTorch's profiler slows the host, so the GPU is idle for longer than it would be. The "
    "kernels' own times hold."
)


@registry.json_readers.register("PyTorch's profiler traces")
def read(document: Record, name: str, options: LoadOptions) -> Timeline | None:
    if "traceEvents" not in document:
        return None
    options.allow(name, "a Chrome trace")
    if is_ours := FORMAT.matches(document.get("workbench")):
        FORMAT.require_readable(document["workbench"], name)
    with reading(name, "Chrome trace"):
        every = [expect(each, dict, "an event") for each in member(document, "traceEvents", list)]
        known = [e for e in every if e.get("ph") == "X" and str(e.get("cat")) in _KINDS]
        if not (known or is_ours):
            raise FormatError(
                f"'{name}' is a Chrome trace, but has no kernel, CUDA call or op as the profiler "
                "of PyTorch 2 writes them."
            )
        events = _events(known, is_ours)
        duration = int(events.rows["end"].max(initial=0))
        try:
            least, origin = (
                read_origin(document["workbench"]) if is_ours else (0, _origin(document, events))
            )
        except TypeError as error:
            raise ValueError(error) from None
    return live_objects.note(timeline_of(events, max(duration, least), origin))


def _origin(document: Record, events: Events) -> TimelineOrigin:
    gpus = [expect(each, dict, "a device") for each in member(document, "deviceProperties", list)]
    names = dict.fromkeys(member(each, "name", str) for each in gpus)
    archs = {f"sm_{each.get('computeMajor')}{each.get('computeMinor')}" for each in gpus}
    is_amd = any(text.startswith("hip") for text in events.texts)
    arch = archs.pop() if len(archs) == 1 and not is_amd else ""
    warnings: tuple[str, ...] = ()
    if not len(events.on_gpu()):
        warnings = (_NO_WORK,)
    elif EventKind.OP in events.rows["kind"]:
        warnings = (_SLOWED,)
    return TimelineOrigin(
        ", ".join(names) or UNKNOWN_DEVICE, arch, False, "PyTorch's profiler", warnings
    )


def _events(found: list[Record], is_ours: bool) -> Events:
    rows, kinds = np.zeros(len(found), EVENT), [_KINDS[each["cat"]] for each in found]
    every = [member(each, "args", dict) for each in found]
    # An op has arguments of any name, such as a Triton kernel's "grid".
    pairs = zip(every, kinds, strict=True)
    args = [own if is_ours or kind <= EventKind.CALL else {} for own, kind in pairs]
    starts, lengths = (_numbers(found, key, float) for key in ("ts", "dur"))
    starts -= 0 if is_ours else starts.min()
    if not ((starts >= 0) & (lengths >= 0) & (starts + lengths < LONGEST / 1e3)).all():
        raise ValueError("an event has a negative time, or lies years from the others")
    rows["kind"], rows["start"] = kinds, np.rint(1e3 * starts)
    rows["end"] = rows["start"] + np.rint(1e3 * lengths).astype(np.int64)
    on_gpu = rows["kind"] < EventKind.CALL
    rows["track"] = _numbers(found, "tid", int)
    rows["device"][on_gpu] = _numbers([found[n] for n in np.flatnonzero(on_gpu)], "pid", int)
    for field, key in NUMBERS.items():
        rows[field] = _numbers(args, key, int, default=0)
    is_kernel = rows["kind"] == EventKind.KERNEL
    of_kernels = [args[n] for n in np.flatnonzero(is_kernel)]
    for field in ("grid", "block"):
        rows[field][is_kernel] = np.reshape([_sizes(each, field) for each in of_kernels], (-1, 3))
    names = [member(each, "name", str) for each in found]
    texts = {field: [member(each, key, str) for each in args] for field, key in TEXTS.items()}
    if not is_ours:
        both = list(map(cache(_our_names), kinds, names))
        names, texts["full_name"] = [a for a, _ in both], [b for _, b in both]
        texts["shapes"] = [shapes_text(json.dumps(each.get("Input Dims", []))) for each in every]
    table = Texts()
    for field, values in (texts | {"name": names}).items():
        rows[field] = list(map(table.number, values))
    return Events(rows, table.as_list())


def _numbers(records: list[Record], key: str, kind: type, default: Any = None) -> np.ndarray:
    values = [each.get(key, default) for each in records]
    for value in values:
        if type(value) not in (int, kind):
            raise ValueError(f"an event has {brief(value)} for '{key}'")
    return np.array(values, np.float64 if kind is float else np.int64)


def _sizes(args: Record, key: str) -> list[int]:
    sizes = member(args, key, list) or [0, 0, 0]
    if len(sizes) != 3 or not all(type(each) is int and 0 <= each < 1 << 32 for each in sizes):
        raise ValueError(f"a kernel has {brief(sizes)} for '{key}'")
    return sizes


def _our_names(kind: EventKind, name: str) -> tuple[str, str]:
    """Return the name and the full name that our own recording would have."""
    if kind == EventKind.KERNEL:
        return readable_names(name)
    if kind == EventKind.COPY and (copy := _COPY.match(name)):
        ends = zip(copy.group(1, 2), copy.group(3, 4), strict=True)
        return copy_name(*(_memory(side, memory) for side, memory in ends)), ""
    return "fill" if kind == EventKind.FILL else name, ""


def _memory(side: str, memory: str | None) -> str:
    if memory in ("Pageable", "Pinned"):
        return f"{memory.lower()} host"
    return "managed" if memory == "Managed" else "host" if side == "H" else "device"
