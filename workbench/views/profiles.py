"""A profile as text and as tables."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from workbench.analysis.readings import Readings
from workbench.analysis.wording import amount
from workbench.model.results import metrics
from workbench.model.results.profile import Cause, Line, Profile
from workbench.model.results.profile_comparison import Figure, ProfileComparison
from workbench.support.text import duration, figure, shortened
from workbench.views.tables import Column, Table, percent

MODEL_NOTE = "Its figures are from the code, the launch's shape and a model of memory accesses."


def times(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×"


def gain_text(cause: Cause) -> str:
    if cause.gain is None:
        return ""
    if cause.experiment:
        return f"{times(cause.gain)} as fast, measured"
    return f"about {times(cause.gain)} as fast without it"


def experiment_text(cause: Cause) -> str:
    if (tried := cause.experiment) is None:
        return ""
    return (
        f"With {tried.description} it gave the same answer in {duration(tried.time)}, against "
        f"{duration(tried.start_time)}."
    )


def key_figures(profile: Profile) -> list[tuple[str, str]]:
    readings = Readings(profile)
    shown = [("time", duration(profile.time))] if profile.time else []
    for name, metric in (("compute", metrics.COMPUTE), ("memory", metrics.MEMORY)):
        if (value := readings.get(metric)) is not None:
            shown.append((f"{name} throughput", f"{value:.0f}% of peak"))
    achieved, theoretical = readings.achieved_occupancy, readings.theoretical
    words = [f"{achieved:.0%}"] if achieved else []
    words += [f"at most {theoretical.fraction:.0%}"] if theoretical else []
    shown += [("occupancy", ", of ".join(words))] if words else []
    for name, metric in (("registers", metrics.REGISTERS), ("waves", metrics.WAVES)):
        if (value := readings.get(metric)) is not None:
            shown.append((name, f"{value:,.2f}".removesuffix(".00")))
    return shown


def since_previous(profile: Profile) -> ProfileComparison | None:
    if (previous := profile.previous) is None:
        return None
    return ProfileComparison(previous, profile, ("the last one", "this one"))


def change_sentence(profile: Profile) -> str:
    if (compared := since_previous(profile)) is None:
        return ""
    # If source and settings are both the same, it was the instructions, as after a header's edit.
    same_source = compared.a.source == profile.source
    what = "settings" if same_source and compared.a.settings != profile.settings else "code"
    return (
        f"Since the last profile of {profile.kernel_name}, its {what} changed. {sentence(compared)}"
    )


def sentence(comparison: ProfileComparison) -> str:
    return comparison.verdict[0].upper() + comparison.verdict[1:]


def profile_text(profile: Profile) -> str:
    rows = [profile.verdict, f"{profile.kernel_name} on {profile.device_name}"]
    rows[1] += "".join(f", {name} {text}" for name, text in key_figures(profile))
    if not profile.measured:
        rows.append(f"{profile.why_not_measured} {MODEL_NOTE}")
    for number, cause in enumerate(profile.causes, start=1):
        heading = ", ".join(filter(None, [cause.title, gain_text(cause)]))
        rows += [f"{number}. {heading}", f"   {cause.evidence}", f"   {cause.advice}"]
        rows += [f"   {experiment_text(cause)}"] if cause.experiment else []
    return "\n".join(filter(None, [*rows, change_sentence(profile), *profile.warnings]))


def line_table(profile: Profile, only_known: bool = False) -> Table[Line]:
    """With `only_known`, a column with no value is left out."""
    formats: dict[str, Callable[[Any], str]] = {
        "line": str,
        "source": lambda text: shortened(text, 56),
        "share": percent,
        "stall": str,
        "instructions": figure,
        "active_lanes": amount,
        "sectors_per_request": amount,
        "fewest_sectors": amount,
        "excess_sectors": figure,
        "bank_conflicts": amount,
    }
    columns: list[Column[Line]] = [
        Column(name, attrgetter(name), spelt, numeric=name not in ("source", "stall"))
        for name, spelt in formats.items()
        if not only_known or any(getattr(each, name) is not None for each in profile.lines)
    ]
    return Table("lines", profile.lines, columns)


def metric_table(profile: Profile) -> Table[str]:
    columns: list[Column[str]] = [
        Column("metric", str),
        Column("value", profile.metrics.__getitem__, figure, numeric=True),
    ]
    return Table("metrics", sorted(profile.metrics), columns)


def kernel_table(profile: Profile) -> Table[Profile]:
    columns: list[Column[Profile]] = [
        Column("kernel", attrgetter("kernel_name")),
        Column("time", attrgetter("time"), duration, numeric=True),
        Column("bound", attrgetter("bound")),
        Column("cause", lambda each: each.causes[0].title if each.causes else None),
        Column(
            "gain", lambda each: each.causes[0].gain if each.causes else None, times, numeric=True
        ),
    ]
    return Table("kernels", profile.kernels, columns)


def figure_table(comparison: ProfileComparison) -> Table[Figure]:
    def side(field: str, heading: str) -> Column[Figure]:
        def cell(row: Figure) -> str:
            return "–" if (value := getattr(row, field)) is None else row.format(value)

        return Column(field, attrgetter(field), figure, True, heading, cell)

    first, second = comparison.names
    ratio: Column[Figure] = Column("ratio", attrgetter("ratio"), lambda n: f"{n:.3g}×", True)
    columns = [Column("figure", attrgetter("name")), side("a", first), side("b", second), ratio]
    return Table("figures", comparison.figures, columns)


def comparison_text(comparison: ProfileComparison) -> str:
    table = figure_table(comparison)
    # Each row has a unit of its own, which only its cell knows.
    columns = [
        Column(each.name, each.cell, str, True, each.heading) if each.cell else each
        for each in table.columns
    ]
    sides = (
        f"{n}: {p.verdict}"
        for n, p in zip(comparison.names, (comparison.a, comparison.b), strict=True)
    )
    text = Table(table.name, table.items, columns).text(len(table.items))
    return "\n".join([sentence(comparison), *sides, *comparison.warnings, text])
