"""A whole program's run: its findings beside their lines, its output, and its launches."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from workbench.model.results.run import ProgramFinding, Run, by_file_name
from workbench.runtime.graph.nodes import Node
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, listed
from workbench.tuning.search.space import Space
from workbench.views.charts import run as charts
from workbench.views.inspections import finding_table, kind_of
from workbench.views.markup import Html, badge, div, join, key_values, note, tag, warnings
from workbench.views.runs import how_it_ran, run_launch_table
from workbench.views.source_code import Remark, annotated, highlighted
from workbench.views.tables import REPORT_ROWS, Table
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.launch_log import LogView
from workbench.widgets.sections.sweep_results import SweepResults
from workbench.widgets.tools.tune import TuneTool, recipe_for

_MAX_OUTPUT = 20_000
_SOURCE = "Source"
_BLOCK_SIZES = [32, 64, 128, 256, 512, 1024]


def _listing(run: Run, finding: ProgramFinding) -> Html:
    """Show a finding's lines, file by file."""
    marks = dict.fromkeys(finding.source_lines, Remark("red", badge(kind_of(finding), "red")))
    if finding.host and finding.host not in marks:
        marks[finding.host] = Remark("amber", badge("launched here", "amber"))
    parts: list[object] = []
    for name, text in by_file_name(run.sources).items():
        if remarks := {place.line: remark for place, remark in marks.items() if place.file == name}:
            parts += note(name) if len(run.sources) > 1 else "", annotated(text, "cuda", remarks)
    return join(parts)


def _explanation(run: Run, finding: ProgramFinding) -> Html:
    advice = div("wb-callout wb-blue", finding.advice) if finding.advice else ""
    return join([_listing(run, finding), advice])


def _stream(run: Run, name: str) -> Html:
    if not (text := getattr(run, name)):
        return Html()
    if len(text) > _MAX_OUTPUT:
        text = f"{text[:_MAX_OUTPUT]}\n(The rest is not shown. It is in the run's {name}.)"
    printed = tag("pre", "wb-listing wb-printed", text, tabindex=0, style="max-height: 260px")
    return div("", tag("span", "wb-kind", name), printed, style="margin: 8px 0")


def _input_and_output(run: Run) -> Fragments:
    yield key_values(how_it_ran(run))
    yield from (_stream(run, name) for name in ("stdin", "stdout", "stderr"))


def _heading(run: Run) -> Fragments:
    yield title("Run", run.name, badge("CPU device" if run.emulated else run.device_name))
    tone = "red" if run.findings else "amber" if run.returncode else "green"
    yield headline(Verdict(run.verdict, tone))


def _source_section(run: Run, page: Page) -> Html:
    def files(_: Page) -> Fragments:
        for name, text in run.sources.items():
            yield note(name) if len(run.sources) > 1 else ""
            yield div("" if page.live else "wb-whole", highlighted(text, "cuda"))

    return page.section(_SOURCE, listed(run.sources, 5), files)


class _Launches(LogView):
    """Each launch can be tuned too, by default over its block's size."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.launches)
        self._run = run

    def _table_of(self, launches: list[Launch]) -> Table[int]:
        return run_launch_table(self._run)

    def pick(self, position: int) -> None:
        self._refresh()
        self._table.on_pick(str(position))

    def open(self, key: Hashable, make: Callable[[], Launch | Node | None]) -> Launch | Node | None:
        is_new, step = key not in self._opened, super().open(key, make)
        if is_new and isinstance(step, Launch):
            is_flat = step.bounds.block[1:] == (1, 1)
            recipe = recipe_for(step, Space(block_dim=_BLOCK_SIZES) if is_flat else None, {})
            self._parts.tools.append(TuneTool(step, recipe, SweepResults(None, compact=True)))
        return step


class RunView(Part):
    """A cell that echoed the run already shows its source and output."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._log = run, _Launches(run) if run.launches else None
        self._findings = TableView(finding_table(run.findings), page_rows=6, pickable=1)
        self._findings.picked = [0]
        self._followed: int | None = None
        self.folded.add(_SOURCE)

    @property
    def result(self) -> object:
        return self._log.result if self._log else None

    def _own_warnings(self) -> list[str]:
        """Leave to the log's panel those that it has too."""
        shown = (*self._run.launches.missed, "The log is full") if self._log else ()
        return [each for each in self._run.warnings if not each.startswith(shown)]

    def render(self, page: Page) -> Fragments:
        run, table = self._run, self._findings
        yield from _heading(run)
        if run.findings:
            picked = run.findings[table.picked[0]]
            yield page.embed(table)
            yield div("wb-picked-detail", _explanation(run, picked), data_reveal=table.picks)
            # Picking a finding opens its launch, after which any other can be picked.
            if self._log and picked.launch is not None and self._followed != table.picks:
                self._log.pick(picked.launch)
            self._followed = table.picks
        yield warnings(self._own_warnings())
        if not run.echoed:
            yield from _input_and_output(run)
            yield _source_section(run, page)
        if self._log:
            yield tag("section", "", page.embed(self._log), style="padding-top: 10px")


class RunReport(Part):
    """Shows every finding and the whole source. Nothing is compiled for it."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._launches = run, TableView(run_launch_table(run), REPORT_ROWS, report=True)

    def _findings(self, _: Page) -> Fragments:
        for each in self._run.findings[:REPORT_ROWS]:
            again = f" It happened {each.count:,} times." if each.count > 1 else ""
            words = div("wb-prose", badge(kind_of(each), "red"), " ", each.message, again)
            yield div("wb-detail", words, _explanation(self._run, each))

    def _launch_list(self, page: Page) -> Fragments:
        yield page.plot("threads", [charts.threads([self._run])])
        yield page.embed(self._launches)

    def render(self, page: Page) -> Fragments:
        run = self._run
        yield from _heading(run)
        yield warnings(run.warnings)
        yield from _input_and_output(run)
        if run.findings:
            yield page.section("Findings", count(len(run.findings), "finding"), self._findings)
        if run.launches:
            yield page.section("Launches", f"{len(run.launches):,} in the log", self._launch_list)
        yield _source_section(run, page)
