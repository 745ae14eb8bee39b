"""What the name of a table's column says: whether it holds times, and in which unit."""

from __future__ import annotations

import re

from workbench.formats.foreign.values import unit_named


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TIMES = _set("time times timing runtime duration latency elapsed walltime")
_AVERAGES = _set("mean median avg average")
# Durations that are not a kernel's time.
_ASIDES = _set(
    "compile compilation build benchmark verification validation strategy framework search "
    "algorithm overhead warmup stamp date start end timeout std stdev stddev sd dev deviation "
    "variance err error noise iqr spread ci limit exceeded failed"
)
# A kernel's time only if the table has no other.
_EXTREMES = _set("min max minimum maximum low high p5 p10 p20 p25 p75 p80 p90 p95 p99")
_RESULTS = _set(
    "bandwidth bw throughput gbps gbs speedup occupancy registers regs spills power energy "
    "temperature utilization utilisation efficiency cycles samples noise std stdev stddev err "
    "error diff score loss accuracy fitness objective perf performance checksum"
)
# These tell rows apart, and yet are not settings.
_LABELS = _set("timestamp date note notes comment comments run trial rank")
_NUMBERINGS = _set("id index")
_SETTINGS = _set("block tile warps stages ctas maxnreg unroll threads")
_RATE = re.compile(r"flop|\b[kmgt]?ops\b|/\s*s(ec)?\b|%|[(\[]\s*(w|j|[mg]hz)\s*[)\]]", re.I)
# As in "killed after 500 ms".
_MESSAGE = re.compile(r"\s[\d.,]+\s?[nuµm]?s$")
_OTHER_UNITS = _set("minutes hours cycles ticks ps")


def words(name: str) -> list[str]:
    """Split 'gpuTime_ms' or 'GPU time (ms)' into ['gpu', 'time', 'ms']."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|MS\b)", " ", name).casefold())


def unit_in(name: str) -> float | None:
    """Return the seconds in the unit that a name gives. A rate, such as GB/s, gives none."""
    parts = words(name)
    last = parts[-1] if parts else ""
    timely = not (_TIMES | _AVERAGES | {"t"}).isdisjoint(parts)
    if "per" in parts[-2:-1] or (_RATE.search(name) and not timely):
        return None
    # Alone or in capitals, S and NS are more likely to be sizes.
    if not timely and last in ("s", "ns") and not re.search(r"[(\[]|._n?s$", name):
        return None
    if not timely and parts[-2:-1] and parts[-2] in ("b", "kb", "mb", "gb", "tb", "gib", "items"):
        return None
    inner = (unit_named(part) for part in parts if part not in ("s", "second"))
    return unit_named(last) or next(filter(None, inner), None)


def is_unit_of(name: str, time: str) -> bool:
    """Tell whether a name, as 'unit' or 'time_unit' does, suits the units of the column `time`."""
    *before, last = words(name) or [""]
    return last in ("unit", "units") and set(before) <= _TIMES.union(words(time))


def time_rank(name: str) -> int:
    """Return 2 for a name that suits a kernel's time, 1 if it may do, and else 0."""
    parts = set(words(name))
    if _MESSAGE.search(name) or (is_unit_of(name, name) and not unit_in(name)):
        return 0
    if parts & _ASIDES or not (parts & _TIMES or unit_in(name) or (parts and parts <= _AVERAGES)):
        return 0
    return 1 if parts & (_EXTREMES | _OTHER_UNITS) else 2


def is_result(name: str) -> bool:
    """Tell whether a name says that its column was measured, or only labels the rows."""
    parts = set(words(name))
    if parts & _SETTINGS and not parts & _TIMES:
        return False
    return bool(parts & (_RESULTS | _NUMBERINGS)) or is_never_setting(name)


def is_never_setting(name: str) -> bool:
    """Tell a time, a rate or a label from a result that may be a setting too, as 'max_regs' is."""
    parts = set(words(name))
    label = parts & _LABELS or name == "#" or (parts and parts <= _NUMBERINGS)
    return bool(label or parts & _TIMES or _RATE.search(name) or time_rank(name))


def is_setting(name: str) -> bool:
    return not _SETTINGS.isdisjoint(words(name)) and not is_result(name)
