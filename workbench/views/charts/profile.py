"""A profile's plots: its units against their limits, its stalls, its traffic and its roofline."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from workbench.analysis.readings import Readings
from workbench.analysis.roofline import roofline_of
from workbench.errors import ArgumentValueError
from workbench.model.launch.bounds import SECTOR
from workbench.model.results import metrics
from workbench.model.results.profile import Profile
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.support.text import figure, rate, shortened, size
from workbench.views.charts.chart import (
    Axis,
    Box,
    Chart,
    Dot,
    Hit,
    Label,
    Line,
    Mark,
    categories,
    logarithmic,
)

_SHARES = Axis(0, 1, "", [(n / 4, f"{25 * n}%") for n in range(5)], ruled=True)
_ROW_HEIGHT, _IDLE, _MOST_ROWS = 18, 0.02, 7
_ROOF_TONES = {"float32": "blue", "float64": "amber", "float16": "pink"}
_PAIR_TONES = "grey", "blue"


def _measured(profile: Profile) -> Readings:
    if not profile.measured:
        raise ArgumentValueError(f"This plot needs hardware counters. {profile.why_not_measured}")
    return Readings(profile)


def _bars(title: str, series: Sequence[Mapping[str, float]], names: Sequence[str]) -> Chart:
    """Return a row for each name, with a bar from each of one or two series of shares."""
    if not names:
        raise ArgumentValueError(f"This profile has nothing to plot under '{title}'.")
    height = (_ROW_HEIGHT + 8 * (len(series) - 1)) * len(names)
    chart = Chart(title, _SHARES, categories("", names, downward=True), height)
    thickness = 0.72 / len(series)
    for number, shares in enumerate(series):
        tone = _PAIR_TONES[number] if len(series) > 1 else "blue"
        for row, name in enumerate(names):
            if (share := shares.get(name)) is not None:
                top, end = row - 0.36 + number * thickness, min(share, 1)
                label = Label(
                    end,
                    top + thickness / 2,
                    "<1%" if 0 < share < 0.005 else f"{share:.0%}",
                    tone="ink",
                    dx=4,
                )
                chart.marks += [
                    Box(0, top, end, top + thickness, tone, hit=Hit(f"{name}: {share:.1%}")),
                    label._replace(anchor="end", tone="paper", dx=-4) if end > 0.86 else label,
                ]
    return chart


def limits(*profiles: Profile) -> Chart:
    units = [_measured(each).units for each in profiles]
    every = metrics.MEMORY_UNITS | metrics.COMPUTE_UNITS
    always = "DRAM", "instruction issue"
    names = [n for n in every if any(n in u and (n in always or u[n] >= _IDLE) for u in units)]
    return _bars("Throughput, as a share of the hardware's peak", units, names)


def compared_limits(comparison: ProfileComparison) -> Chart:
    chart = limits(comparison.a, comparison.b)
    chart.legend = list(zip(comparison.names, _PAIR_TONES, strict=True))
    return chart


def stalls(profile: Profile) -> Chart:
    shares = {metrics.STALLS[reason]: share for reason, share in _measured(profile).stalls.items()}
    names = [name for name, share in shares.items() if share >= _IDLE][:_MOST_ROWS]
    return _bars("How warps spend their time", [shares], names)


def instruction_mix(profile: Profile) -> Chart:
    mix, counted = profile.instruction_mix, Readings(profile).is_counted
    shares = {kind: number / sum(mix.values()) for kind, number in mix.items()}
    title = "Instructions executed" if counted else "Instructions in the code, not as executed"
    return _bars(title, [shares], list(shares)[:_MOST_ROWS])


def lines(profile: Profile) -> Chart:
    shares = {
        shortened(f"{each.line}: {each.source}", 48) if each.line else "other code": each.share
        for each in profile.lines
        if each.share
    }
    names = sorted(shares, key=lambda name: -shares[name])[: 2 * _MOST_ROWS]
    return _bars("Stall samples by line", [shares], names)


def traffic(profile: Profile) -> Chart:
    """The memories, with the bytes that go between each two."""
    readings = _measured(profile)
    passes = readings.total(map(metrics.wavefronts, ("ld", "st", "atom")))
    chart = Chart.picture("Memory traffic", 190 if passes else 112)
    units, get = readings.units, readings.get
    dram, l2, l1 = (units.get(name) for name in metrics.MEMORY_UNITS)

    def asked(*operations: str) -> float | None:
        names = [metrics.sectors(space, op) for space in ("global", "local") for op in operations]
        return None if get(*names) is None else SECTOR * readings.total(names)

    def hits(name: str) -> str:
        return "" if (percent := get(name)) is None else f"{percent:.0f}% hits"

    links = [
        (14, asked("ld"), asked("st", "atom", "red")),
        (42, get(metrics.L2_READ), get(metrics.L2_WRITTEN)),
        (70, get(*metrics.DRAM_READ), get(*metrics.DRAM_WRITTEN)),
    ]
    most = max((amount or 0 for _, *both in links for amount in both), default=0)
    if not most:
        raise ArgumentValueError("This profile has no counts of memory traffic.")
    for left, read, written in links:
        chart.marks += _link(left, 38, read, most, "read") + _link(
            left, 78, written, most, "written"
        )
    chart.marks += _memory(0, 8, chart.height - 4, "Kernel", None, "")
    chart.marks += _memory(28, 8, 108, "L1 cache", l1, hits(metrics.L1_HITS))
    chart.marks += _memory(56, 8, 108, "L2 cache", l2, hits(metrics.L2_HITS))
    chart.marks += _memory(84, 8, 108, "DRAM", dram, "")
    if passes:
        conflicts = readings.total(map(metrics.conflicts, ("ld", "st", "atom"))) / passes
        chart.marks += _memory(28, 126, 186, "Shared", None, f"{conflicts:.0%} conflicts")
        chart.marks += [
            Line([(14, 160), (28, 160)], "pink", 3),
            Label(21, 160, f"{rate(_round(passes), '').strip()} passes", "middle", "ink", dy=-12),
        ]
    chart.caption = (
        "The busier a box, the stronger its colour. The L1 cache's figure includes shared memory."
    )
    return chart


def _memory(
    left: float, top: float, bottom: float, name: str, busy: float | None, more: str
) -> list[Mark]:
    rows = [text for text in (name, "" if busy is None else f"{busy:.0%} busy", more) if text]
    middle = (top + bottom) / 2 - 8 * (len(rows) - 1)
    tone, strength = ("grey", 0.15) if busy is None else ("amber", 0.08 + 0.6 * min(busy, 1))
    box = Box(left, top, left + 14, bottom, tone, strength, outlined=True)
    return [
        box,
        *(Label(left + 7, middle + 16 * n, t, "middle", "ink") for n, t in enumerate(rows)),
    ]


def _link(left: float, y: float, amount: float | None, most: float, what: str) -> list[Mark]:
    if amount is None:
        return []
    tone, is_read = ("blue", True) if what == "read" else ("green", False)
    width, tip = 1 + 7 * math.sqrt(amount / most), left if is_read else left + 14
    ends = (left + 1.5, left + 14) if is_read else (left, left + 12.5)
    return [
        Line([(x, y) for x in ends], tone, width),
        Dot(tip, y, tone, "<" if is_read else ">", 3 + width / 2),
        Label(left + 7, y, f"{size(amount)} {what}", "middle", "ink", dy=-14 if is_read else 15),
    ]


def roofline(profile: Profile) -> Chart:
    _measured(profile)
    seconds, moved, bandwidth, kinds = roofline_of(profile)
    used = [(each, each.operations / max(moved, 1)) for each in kinds if each.operations]
    if not used:
        raise ArgumentValueError(
            "The kernel does no floating-point arithmetic, so it has no roofline."
        )
    peaks, intensities = [each.peak for each in kinds], [x for _, x in used]
    left, right = (
        min(*intensities, min(peaks) / bandwidth) / 4,
        4 * max(*intensities, max(peaks) / bandwidth),
    )
    low = min(left * bandwidth, *(each.operations / seconds / 2 for each, _ in used))
    chart = Chart(
        "Roofline",
        logarithmic("FLOP per byte of DRAM traffic (log scale)", left, right),
        logarithmic("throughput (log scale)", low, 2 * max(peaks), lambda y: rate(y, "FLOP/s")),
        230,
    )
    ridge = max(peaks) / bandwidth, max(peaks)
    chart.marks += [
        Line([(left, left * bandwidth), ridge], "ink"),
        Label(*ridge, f"DRAM, {rate(_round(bandwidth), 'B/s')}", "end", dx=-14),
    ]
    for each in kinds:
        tone = _ROOF_TONES.get(each.name, "green")
        chart.marks.append(
            Line(
                [(each.peak / bandwidth, each.peak), (right, each.peak)],
                tone,
                dashed=not each.operations,
            )
        )
        chart.legend.append((f"{each.name}, {rate(_round(each.peak), 'FLOP/s')}", tone))
    for each, intensity in used:
        speed = each.operations / seconds
        share = speed / min(each.peak, intensity * bandwidth)
        words = f"{each.name}: {rate(_round(speed), 'FLOP/s')}, {share:.0%} of its roof"
        hit = Hit(f"{words}, at {figure(intensity)} FLOP per byte")
        chart.marks.append(
            Dot(intensity, speed, _ROOF_TONES.get(each.name, "green"), radius=5, hit=hit)
        )
        chart.caption += f"{words[0].upper()}{words[1:]}. "
    chart.caption += "Operations, bytes and peaks are from counters, at the clock of this run."
    return chart


def _round(value: float) -> float:
    return float(f"{value:.3g}")
