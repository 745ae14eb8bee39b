"""Times, samples and nested values as other tuners write them, and the errors for bad ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from workbench.errors import FormatError, WorkbenchError
from workbench.model.results.sweep import UNKNOWN_DEVICE, UNKNOWN_KERNEL, Sweep, Trial
from workbench.support.text import brief

T = TypeVar("T")

# Of lists and objects within one value.
MAX_DEPTH = 32
MILLISECOND = 1e-3
NESTED = frozenset((list, dict, tuple))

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
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.casefold().split()}
_KINDS: dict[type, str] = {dict: "a JSON object", list: "a list", str: "text"}


def unit_named(word: object) -> float | None:
    """Return the seconds in a unit such as "ms", or None if it is no unit of time."""
    return _UNITS.get(word.strip().casefold()) if isinstance(word, str) else None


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


def frozen(value: Any, depth: int = 0) -> Any:
    """Return a value that can be hashed: lists as tuples, and objects as tuples of pairs."""
    if type(value) not in NESTED:
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return tuple((key, frozen(value[key], depth + 1)) for key in sorted(value, key=str))
    return tuple(frozen(each, depth + 1) for each in value)


def expect(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"{what} is not {_KINDS[kind]}")
    return value


def optional(record: dict[str, Any], key: str, kind: type[T]) -> T:
    """Return a member of a JSON object, or an empty one if it is null or not there."""
    return kind() if record.get(key) is None else expect(record[key], kind, f"'{key}'")


def with_unit(name: str, unit: str) -> str:
    return name if not unit or name == unit or name.endswith(f"({unit})") else f"{name} ({unit})"


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turn the `ValueError` or `RecursionError` of a reader into the user's `FormatError`."""
    try:
        yield
    except WorkbenchError:
        raise
    except RecursionError:
        raise FormatError(f"'{name}' nests values over the limit of {MAX_DEPTH} deep.") from None
    except (ValueError, OverflowError) as error:
        raise FormatError(f"'{name}' is a damaged {kind}: {error}.") from None


def reported(
    trials: Iterable[Trial],
    method: str,
    warnings: Iterable[str],
    kernel: object = None,
    device: object = None,
    emulated: bool = False,
    ended_early: bool | None = False,
) -> Sweep:
    """Make the sweep of another tuner's file, which never says how answers were checked."""
    return Sweep(
        trials=tuple(trials),
        kernel_name=str(kernel or UNKNOWN_KERNEL),
        device_name=str(device or UNKNOWN_DEVICE),
        emulated=emulated,
        method=method,
        checked_against="unknown",
        warnings=tuple(warnings),
        ended_early=ended_early,
    )
