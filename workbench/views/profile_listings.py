"""A profile's source as a heat map, and its SASS. Rows of the same line light up together."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from workbench.analysis.accesses import WASTEFUL
from workbench.analysis.compute_causes import DIVERGENT_LANES
from workbench.analysis.wording import amount
from workbench.model.results import metrics
from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Line, Profile
from workbench.support.text import figure
from workbench.views.markup import Html, badge, div, join, note, tag
from workbench.views.source_code import highlighted_lines, lines_around

MAX_SOURCE_LINES, MAX_INSTRUCTIONS = 400, 400
# The attributes that make a listing's rows send events. With none, it is static.
Events = Mapping[str, object]


def _heat(share: float | None, most: float, stall: str | None) -> Html:
    """Return a cell with a share of the samples, coloured by how near it is to the largest."""
    if not share:
        return tag("td", "wb-heat")
    style = f"background:rgb(213 94 0 / {0.06 + 0.54 * share / most:.2f})"
    why = f"Most of these warps were {metrics.STALLS.get(stall, stall)}." if stall else None
    return tag("td", "wb-heat", f"{share:.1%}" if share >= 5e-4 else "", style=style, title=why)


def _findings(line: Line) -> list[Html]:
    found = []
    if line.sectors_per_request and line.sectors_per_request >= WASTEFUL * (
        line.fewest_sectors or 1
    ):
        words = (
            f"{amount(line.sectors_per_request)} sectors, not {amount(line.fewest_sectors or 1)}"
        )
        found.append(badge(words, "red", "Sectors per request, and the fewest that would do."))
    if line.bank_conflicts and line.bank_conflicts >= WASTEFUL:
        found.append(badge(f"{amount(line.bank_conflicts)}-way bank conflict", "pink"))
    if line.active_lanes and line.active_lanes <= DIVERGENT_LANES:
        found.append(badge(f"{amount(line.active_lanes)} of 32 lanes", "amber"))
    return found


def _row(line: int | None, picked: int | None, events: Events, *cells: Html) -> Html:
    is_picked = line is not None and line == picked
    state: dict[str, object] = {"data_link": f"line {line}"} if line else {}
    if events and line:
        state |= {"data_pick": line, "tabindex": -1, "aria_selected": str(is_picked).lower()}
    return tag("tr", "wb-picked" if is_picked else "", *cells, **state)


def _listing(name: str, rows: Sequence[Html], events: Events) -> Html:
    group = {"data_roving": "", "tabindex": 0, **events} if events else {}
    return div(
        "wb-heat-listing", tag("table", "", tag("tbody", "", *rows, **group), aria_label=name)
    )


def source_listing(
    profile: Profile,
    picked: int | None,
    events: Events,
    only: Collection[int] = (),
    reveal: object = None,
) -> Html:
    """With `only`, it has just those lines and a few around them."""
    known = {each.line: each for each in profile.lines if each.line}
    texts = profile.source.rstrip().split("\n")
    numbers = lines_around(only, len(texts), 1) if only else lines_around(known, len(texts), 4)
    if len(numbers) > MAX_SOURCE_LINES:
        hottest = sorted(known, key=lambda n: -(known[n].share or 0))[: MAX_SOURCE_LINES // 4]
        numbers = lines_around([*hottest, *filter(None, [picked])], len(texts), 1)
    numbers = [n for n in numbers if texts[n - 1].strip()]
    most, rows, last = max((each.share or 0 for each in profile.lines), default=0), [], None
    for number, code in highlighted_lines(profile.source, profile.lexer, numbers):
        if last and any(map(str.strip, texts[last : number - 1])):
            rows.append(
                tag("tr", "wb-dim", tag("td", "wb-line-number", "⋮"), tag("td", ""), tag("td", ""))
            )
        line, last = known.get(number), number
        heat = _heat(line.share, most, line.stall) if line else _heat(None, most, None)
        remarks = tag("span", "wb-remark", *_findings(line)) if line else ""
        here = tag("td", "wb-line-number", number, data_reveal=reveal if number == picked else None)
        rows.append(
            _row(number if line else None, picked, events, here, heat, tag("td", "", code, remarks))
        )
    elsewhere = next((each.share for each in profile.lines if each.line is None), None)
    remark = (
        note(f"{elsewhere:.0%} of the samples are in code from other files.")
        if (elsewhere or 0) > 0.01
        else ""
    )
    return join([_listing("source", rows, events), remark])


def sass_listing(
    profile: Profile, picked: int | None, events: Events, reveal: object = None
) -> Html:
    code: Sequence[Instruction] = profile.instructions
    omitted = ""
    if len(code) > MAX_INSTRUCTIONS:
        own = [each for each in code if each.line == picked] if picked else []
        kept = sorted(own or code, key=lambda each: -each.samples)[:MAX_INSTRUCTIONS]
        which = (
            f"of line {picked}"
            if own
            else "with the most samples"
            if profile.samples
            else "at the start"
        )
        omitted = note(f"Of {len(code):,} instructions, these are {len(kept):,} {which}.")
        code = sorted(kept, key=lambda each: each.offset)
    most = max((each.samples for each in code), default=0) / (profile.samples or 1)
    target = max(
        (each for each in code if each.line == picked), key=lambda each: each.samples, default=None
    )
    rows = []
    for each in code:
        stall = max(each.stalls, key=lambda reason: each.stalls[reason], default=None)
        runs = f"Warps executed it {figure(each.counts.executed)} times." if each.counts else None
        cells = (
            tag(
                "td",
                "wb-line-number",
                each.line or "",
                data_reveal=reveal if picked and each is target else None,
            ),
            _heat(each.samples / (profile.samples or 1), most, stall),
            tag("td", "", tag("span", "wb-dim", f"{each.offset:04x} "), each.text, title=runs),
        )
        rows.append(_row(each.line, picked, events, *cells))
    return join([_listing("SASS", rows, events), omitted])
