"""What a column's name says that it holds."""

from __future__ import annotations

import re

from workbench.formats.importers.common.durations import unit_named

_TIME = re.compile(r"\b(times?|timing|runtime|duration|latency|elapsed|walltime)\b")
_OTHER_DURATION = re.compile(
    r"\b(compile|compilation|build|benchmark|verification|strategy|framework|overhead|warmup|stamp"
    r"|start|end|timeout|limit|std|stdd?ev|sd|err|error|noise|iqr|min|max|low|high|p\d+|units?)\b"
)
_NO_DURATION = re.compile(r"%|bandwidth|throughput|speedup|percent|cycles|ticks|flop|b(ps|/s)|hz")
_PER_SECOND = re.compile(r"(/|\bper |\b[kmgt]i?b )\s*(\w?s|\w*sec\w*)\b")
# "NS" may be a size, "tokens_s" a rate, and "killed after 5 ms" is a message.
_NO_UNIT = re.compile(r"n?s|.*[_ ]s(ec)?|.* [\d.]+ ?\ws", re.I)


def words(name: str) -> str:
    """Spell 'gpuTime_ms' or 'GPU time (ms)' as 'gpu time ms'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|MS\b)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_rate(name: str) -> bool:
    """Tell a rate, a share or a count, such as 'GB/s' or 'Time (%)', from 'time/ms'."""
    text = name.casefold().replace("_", " ")
    if _PER_SECOND.search(text) and not _TIME.search(text):
        return True
    return bool(_NO_DURATION.search(text)) and not re.search(r"\b[mμun]s\b", text)


def unit_word(name: str) -> str | None:
    """Return a name's unit of time."""
    units = [word for word in words(name).split() if unit_named(word)]
    unclear = _NO_UNIT.fullmatch(name) and not _TIME.search(words(name))
    return units[-1] if units and not unclear and not is_rate(name) else None


def is_duration(name: str) -> bool:
    return bool(unit_word(name) or (_TIME.search(words(name)) and not is_rate(name)))


def is_time(name: str) -> bool:
    """Tell whether a name suits a kernel's time, as 'compile_time' and 'std_ms' do not."""
    return is_duration(name) and not _OTHER_DURATION.search(words(name))
