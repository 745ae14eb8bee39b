"""Times, samples and units as other tuners write them, converted to seconds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from workbench.support.text import brief

MILLISECOND = 1e-3
UNITS = '"s", "ms", "us" or "ns"'

# Kernel Tuner's older releases write 1e20 as the time of every failure, and tables inherit that.
_LONGEST = 1e19
_NUMBERS = frozenset((int, float))
_SPELLINGS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec msecs msecond millis millisecond milliseconds milisecond miliseconds",
    1e-6: "us µs usec usecs µsec usecond micros microsecond microseconds",
    1e-9: "ns nsec nsecs nsecond nanos nanosecond nanoseconds",
}
# Folding also makes the micro sign and the Greek mu one letter.
_SECONDS = {word: unit for unit, words in _SPELLINGS.items() for word in words.casefold().split()}


def unit_named(word: object) -> float | None:
    """Return the seconds in a unit such as "ms", or None if it is no unit of time."""
    return _SECONDS.get(word.strip().casefold()) if isinstance(word, str) else None


def seconds(value: Any, unit: float) -> float | None:
    """Convert a duration, which may be zero. Anything else gives None."""
    return value * unit if type(value) in _NUMBERS and 0 <= value < _LONGEST else None


def run_time(value: Any, unit: float) -> float | None:
    """Convert a kernel's time. Zero is how some tuners write a failure, so it gives None."""
    return seconds(value, unit) or None


def samples_of(times: Any, unit: float, name: str) -> tuple[float, ...]:
    if not times:
        return ()
    try:
        samples = tuple([time * unit for time in times])
    except TypeError:
        raise ValueError(f"'{name}' has {brief(times)} in place of a list of numbers") from None
    # One check for them all is the quicker, and a NaN fails it.
    if min(samples) >= 0 and sum(samples) < _LONGEST * unit:
        return samples
    return tuple(sample for sample in samples if 0 <= sample < _LONGEST * unit)


def spread_of(ends: Sequence[Any], unit: float) -> tuple[float, float] | None:
    """Convert a low and a high duration. Anything else gives None."""
    if len(ends) != 2:
        return None
    low, high = (seconds(end, unit) for end in ends)
    return (low, high) if low is not None and high is not None and low <= high else None


def with_unit(name: str, unit: str) -> str:
    return name if not unit or name == unit or name.endswith(f"({unit})") else f"{name} ({unit})"
