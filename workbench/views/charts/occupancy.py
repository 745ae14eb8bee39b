"""Occupancy against block size, registers and shared memory."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from workbench.model.launch.bounds import WARP_SIZE
from workbench.model.launch.occupancy import Occupancy, multiprocessor, occupancy
from workbench.support.text import count, size
from workbench.views.charts.chart import Axis, Box, Chart, Dot, Hit, Line

LIMITERS = {
    "warps": "warp slots",
    "blocks": "block slots",
    "registers": "registers",
    "shared_mem": "shared memory",
}
LIMITER_TONES = {"warps": "blue", "blocks": "grey", "registers": "amber", "shared_mem": "pink"}
_SHARES = Axis(0, 1, "", [(n / 4, f"{25 * n}%") for n in range(5)], ruled=True)


def curves(now: Occupancy) -> list[Chart]:
    """Vary one thing at a time. Each stretch of a curve has the tone of what limits it."""
    most = multiprocessor(now.arch).shared_kib
    step = 16 if most <= 64 else 32 if most <= 128 else 64
    threads = Axis(0, 1024, "threads per block", [(n, f"{n:,}") for n in range(0, 1025, 256)])
    registers = Axis(0, 256, "registers per thread", [(n, str(n)) for n in range(0, 257, 64)])
    marks = [(n * 1024, str(n)) for n in range(0, most + 1, step)]
    shared = Axis(0, most * 1024, "KiB per block", marks)
    return [
        _curve(now, "Block size", threads, "threads", range(32, 1025, 32)),
        _curve(now, "Registers", registers, "registers", [*range(8, 255, 8), 255]),
        _curve(now, "Shared memory", shared, "shared_mem", range(128, most * 1024 + 1, 128)),
    ]


def _curve(now: Occupancy, title: str, axis: Axis, varied: str, values: Sequence[int]) -> Chart:
    """Plot occupancy against one input. `values` are those after which it may change."""
    # Only the curve against registers holds without knowing them.
    at_most = now.registers is None and varied != "registers"
    chart = Chart(f"{title}, at best" if at_most else title, axis, _SHARES, 104)
    given = {"threads": now.threads, "registers": now.registers, "shared_mem": now.shared_mem}

    def formatter(value: int) -> str:
        return size(value) if varied == "shared_mem" else count(value, varied.removesuffix("s"))

    def described(share: float, limiter: str) -> str:
        return f"at most {share:.0%}" if at_most else f"{share:.0%}, limited by {LIMITERS[limiter]}"

    def outcome(value: int) -> tuple[float, str]:
        values: dict[str, Any] = given | {varied: value}
        result = occupancy(now.arch, **values)
        return result.fraction, result.limiter

    start, before = 0, None
    points: list[tuple[float, float]] = []
    for (share, limiter), stop in _steps(values, outcome):
        tone = LIMITER_TONES[limiter]
        if limiter != before:
            points = [(start, points[-1][1])] if points else []
            chart.marks.append(Line(points, tone, 1.75))
        points += [(start, share), (stop, share)]
        hit = Hit(f"Up to {formatter(stop)}: {described(share, limiter)}")
        chart.marks += [
            Box(start, 0, stop, share, tone, 0.1),
            Box(start, 0, stop, 1, "grey", 0, hit=hit),
        ]
        start, before = stop, limiter
    if (at := getattr(now, varied)) is not None and at <= axis.high:
        hit = Hit(f"Now {formatter(at)}: {described(now.fraction, now.limiter)}")
        chart.marks.append(Dot(at, now.fraction, "ink", hit=hit))
    return chart


def _steps(
    values: Sequence[int], outcome: Callable[[int], tuple[float, str]]
) -> list[tuple[tuple[float, str], int]]:
    """Return each outcome with the last value that has it."""
    if len(values) <= WARP_SIZE:
        return [(result, max(alike)) for result, alike in groupby(values, outcome)]
    # Shared memory has many values, but an outcome that ends never comes back.
    steps, at = [], 0
    while at < len(values):
        result = outcome(values[at])
        at = bisect_left(values, True, at, key=lambda value: outcome(value) != result)
        steps.append((result, values[at - 1]))
    return steps
