"""How quantities and values are spelt in messages and views."""

from __future__ import annotations

import difflib
import math
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any


def time_unit(seconds: float) -> tuple[str, float]:
    """Return a readable unit for a time, and that unit's length in seconds."""
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if abs(seconds) >= length:
            return unit, length
    return "µs", 1e-6


def duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "–"
    unit, length = time_unit(seconds)
    value = seconds / length
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def energy_unit(energy: float) -> tuple[str, float]:
    """Return a readable unit for some joules, and the joules in that unit."""
    return ("J", 1.0) if energy >= 1 else ("mJ", 1e-3) if energy >= 1e-3 else ("µJ", 1e-6)


def joules(energy: float) -> str:
    unit, length = energy_unit(energy)
    return f"{figure(float(f'{energy / length:.3g}'))} {unit}"


def rate(value: float, unit: str) -> str:
    """Spell 2.5e9 of "B/s" as '2.5 GB/s'."""
    power = min(int(math.log10(max(value, 1))) // 3, 5)
    return f"{value / 1000**power:.4g} {' kMGTP'[power].strip()}{unit}"


def without_trailing_ones(sizes: Sequence[int]) -> tuple[int, ...]:
    """Shorten (4, 2, 1) to (4, 2). The first axis always stays."""
    kept = list(sizes)
    while len(kept) > 1 and kept[-1] == 1:
        kept.pop()
    return tuple(kept)


def extents(sizes: Sequence[int]) -> str:
    """Spell (4, 2, 1) as '4 × 2'."""
    return " × ".join(f"{size:,}" for size in without_trailing_ones(sizes))


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: float) -> str:
    """Spell 49152 bytes as '48 KiB'."""
    power = min(max(int(number).bit_length() - 1, 0) // 10, 4)
    value, unit = number / 1024**power, ("B", "KiB", "MiB", "GiB", "TiB")[power]
    return f"{value:.3g} {unit}" if value < 100 else f"{value:,.0f} {unit}"


def rounded(value: Any) -> Any:
    """Drop the last digits of a float such as 3 * 0.0001, as a spreadsheet does."""
    # The largest floats would round up to infinity.
    return float(f"{value:.15g}") if isinstance(value, float) and abs(value) < 1e308 else value


def setting(value: object) -> str:
    """Spell a config's value for people: a function by its name, and a float `rounded`."""
    return str(getattr(value, "__name__", rounded(value)))


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: max(most, 1) - 1] + "…"


def listed(items: Iterable[str], most: int = 20) -> str:
    """Join the first items with commas, and count the rest."""
    items = list(items)
    shown = ", ".join(shortened(item, 300) for item in items[:most])
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def elided(text: str, most: int) -> str:
    """Shorten in the middle, since values often differ at their ends."""
    head = (most - 1) // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def brief(value: object) -> str:
    """Describe a refused value without printing a whole array."""
    kind = type(value).__name__
    if getattr(value, "ndim", 0) and hasattr(value, "dtype"):
        return f"an array of {value.dtype}"
    if value is None:
        return "None"
    if isinstance(value, int) and value.bit_length() > 256:
        return f"an integer of {value.bit_length()} bits"
    return f"{reprlib.repr(value)} ({kind})"


def suggestion(name: object, known: Iterable[str]) -> str:
    """Return ' Did you mean ...?' when a known name is close, else nothing."""
    by_folded = {each.lower(): each for each in known}
    close = difflib.get_close_matches(str(name).lower(), by_folded, n=1, cutoff=0.7)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""


def literal(value: object) -> str:
    """Spell a config's value in Python, with every digit."""
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return setting(value) if callable(value) else repr(value)


def figure(value: float) -> str:
    """Spell a number of no known unit."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def apart(names: list[str], taken: list[str], prefix: str) -> list[str]:
    """Return the names, with a prefix on each that is taken."""
    columns = []
    for name in names:
        column = name
        while column in taken or (column != name and column in names):
            column = prefix + column
        columns.append(column)
    return columns
