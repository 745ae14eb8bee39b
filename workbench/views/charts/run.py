"""How many threads each kernel of a program's run was launched with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import prod

from workbench.model.results.run import Run
from workbench.support.text import count, elided
from workbench.views.charts.chart import Axis, Box, Chart, Hit, Label, categories
from workbench.views.runs import finding_kinds

_MAX_KERNELS, _CHARS = 12, 36
_TONES = "blue", "amber"


def _threads(run: Run) -> Counter[str]:
    found = Counter[str]()
    for each in run.launches:
        found[each.kernel.name] += prod(each.bounds.grid) * prod(each.bounds.block)
    return found


def threads(runs: Sequence[Run], names: Sequence[str] = ()) -> Chart:
    """Return a bar for each kernel of one run, or of two that have `names`."""
    totals = list(map(_threads, runs))
    ranked = sum(totals, Counter[str]()).most_common()
    shown = [name for name, _ in ranked[:_MAX_KERNELS]]
    most = max((each[name] for each in totals for name in shown), default=1)
    kernels = categories("", [elided(name, _CHARS) for name in shown], downward=True)
    height = (6 + 16 * len(runs)) * max(len(shown), 1)
    chart = Chart("Threads launched, by kernel", Axis(0, 1.8 * most), kernels, height)
    chart.legend, thickness = list(zip(names, _TONES, strict=False)), 0.76 / len(runs)
    for side, (run, total) in enumerate(zip(runs, totals, strict=True)):
        launches = Counter(each.kernel.name for each in run.launches)
        found = zip(run.launches, finding_kinds(run), strict=True)
        at_fault = {launch.kernel.name for launch, kinds in found if kinds}
        for place, name in enumerate(shown):
            top = place - 0.38 + side * thickness
            text = f"{total[name]:,} in {count(launches[name], 'launch', 'launches')}"
            text += ", with a finding" if name in at_fault else ""
            tone = "red" if name in at_fault and not names else _TONES[side]
            chart.marks += [
                Box(0, top, total[name], top + 0.9 * thickness, tone, hit=Hit(f"{name}: {text}")),
                Label(total[name], top + 0.45 * thickness, text, tone="ink", dx=6),
            ]
    notes = [] if shown else ["No launch is in the log."]
    if left_out := sum(run.launch_count - len(run.launches) for run in runs):
        notes.append(f"Not counted: {count(left_out, 'launch', 'launches')} outside the log.")
    if others := len(ranked) - len(shown):
        notes.append(f"Not drawn: {count(others, 'smaller kernel')}.")
    chart.caption = " ".join(notes)
    return chart
