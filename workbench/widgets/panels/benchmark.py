"""A benchmark's panel: a chart against size, its table, and an entry's timeline or profile."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from workbench.benchmarking.bench import call_of
from workbench.devices.selection import get_device
from workbench.model.results.benchmark import Benchmark, Entry, failure_sentences
from workbench.model.results.points import point_label, varied_axes
from workbench.profiling.profile import profile
from workbench.profiling.timelines.timeline import timeline
from workbench.support.text import count
from workbench.timing.callables import warm_up
from workbench.views.benchmarks import entry_table
from workbench.views.charts import benchmark as charts
from workbench.views.charts import sizes
from workbench.views.markup import badge, folded_tab, note, tag, timed_on, warnings
from workbench.views.tables import REPORT_ROWS
from workbench.widgets.core.page import Page, headline, title
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.table import TableView
from workbench.widgets.core.tasks import Task, TaskPart, require_no_task
from workbench.widgets.panels.profile import ProfileView
from workbench.widgets.panels.timeline import TimelineView

_TABLE_ROWS, _MOST_FAILURES = 6, 3


class _Opened(NamedTuple):
    """A timeline holds its `call` only weakly, and needs it to open a kernel."""

    label: str
    result: object
    view: Part
    call: Callable[[], object]


class BenchmarkView(TaskPart):
    """While it is `running_now`, it has only the chart, which is drawn again as points come."""

    def __init__(
        self, benchmark: Benchmark, report: bool = False, running_now: bool = False
    ) -> None:
        super().__init__()
        self._benchmark, self._report, self._running_now = benchmark, report, running_now
        self._points = [each.point for each in benchmark.standings]
        rows = REPORT_ROWS if report else _TABLE_ROWS
        self._table = TableView(entry_table(benchmark), rows, "a word, or time<10us", 1, report)
        self._kinds = charts.kinds_of(benchmark)
        self._kind = next((x for x in ("flops", "bandwidth") if x in self._kinds), "time")
        self._axis, self._slice, self._picks = sizes.main_axis(self._points), 0, 0
        self._opened: _Opened | None = None

    @property
    def result(self) -> object:
        return (self._opened.view.result or self._opened.result) if self._opened else None

    @property
    def _picked(self) -> Entry | None:
        return self._benchmark.entries[self._table.picked[0]] if self._table.picked else None

    def on_kind(self, name: str) -> None:
        self._kind = name if name in self._kinds else self._kind

    def on_axis(self, name: str) -> None:
        if name in self._benchmark.axes:
            self._axis, self._slice = name, 0

    def on_slice(self, label: str) -> None:
        labels = list(map(point_label, sizes.slices(self._points, self._axis)))
        self._slice = labels.index(label) if label in labels else 0

    def on_pick(self, key: str, second: str = "") -> None:
        self._table.on_pick(key)

    def on_open(self, tool: str) -> Task | None:
        if (
            self.running
            or not (entry := self._picked)
            or not (make := call_of(self._benchmark, entry))
        ):
            return None

        def run() -> None:
            warm_up(get_device(), call := make())
            if tool == "timeline":
                recorded = timeline(call)
                self._opened = _Opened(entry.label, recorded, TimelineView(recorded), call)
            else:
                found = profile(call, cache=self._benchmark.cache or "hot")
                self._opened = _Opened(entry.label, found, ProfileView(found), call)

        require_no_task()
        self.task = Task(tool, run, self)
        return self.task

    def on_back(self) -> None:
        self._opened = None

    def render(self, page: Page) -> Fragments:
        benchmark = self._benchmark
        if self._opened:
            yield page.bar(page.button("‹ Benchmark", "back"), tag("b", "", self._opened.label))
            yield page.embed(self._opened.view)
            return
        where = timed_on(benchmark.device_name, False)
        where = badge("CPU device: host times") if benchmark.emulated else where
        points = count(len(self._points), "point") + (" so far" if self._running_now else "")
        yield title("Benchmark", "", points if benchmark.axes else "", where)
        yield headline(Verdict(benchmark.verdict))
        failures = failure_sentences(benchmark)
        yield warnings([*failures[: None if self._report else _MOST_FAILURES], *benchmark.warnings])
        if page.live:
            yield from self._chart(page)
        elif self._running_now:
            yield self._every_slice(page, self._kind)
            return
        else:
            for kind in self._kinds:
                plot = self._every_slice(page, kind)
                yield folded_tab(charts.TITLES[kind], plot, is_open=kind == self._kind)
        if page.live and self._picked:
            yield self._tools(page, self._picked)
        yield page.embed(self._table)
        yield note(_method(benchmark, self._picked))

    def _every_slice(self, page: Page, kind: str) -> object:
        return page.plot_or_reason(kind, lambda: charts.every_slice(self._benchmark, kind))

    def _chart(self, page: Page) -> Fragments:
        every, entry = sizes.slices(self._points, self._axis), self._picked
        if entry and self._picks != self._table.picks:
            self._slice = next(n for n, x in enumerate(every) if x.items() <= entry.point.items())
        self._picks, fixed = self._table.picks, every[self._slice] if every else {}
        names = {each: charts.TITLES[each] for each in self._kinds}
        controls = [page.tabs("kind", names, self._kind, "wb-steps")]
        if len(axes := varied_axes(self._points)) > 1:
            controls.append(page.choice("against", "axis", axes, self._axis))
        if len(every) > 1:
            controls.append(
                page.choice("at", "slice", list(map(point_label, every)), point_label(fixed))
            )
        yield page.bar(*controls)
        yield page.plot_or_reason(
            self._kind,
            lambda: [charts.against_size(self._benchmark, self._kind, self._axis, fixed)],
            self._table.picked,
        )

    def _tools(self, page: Page, entry: Entry) -> object:
        label = tag("b", "", entry.label)
        if call_of(self._benchmark, entry) is None:
            return page.bar(label, note("Its code is not here, so it cannot be run again."))
        if self.running:
            return page.bar(label, page.button("Stop", "stop"), note("Running it again…"))
        counters = "Counters need a GPU." if self._benchmark.emulated else ""
        return page.bar(
            label,
            page.button("Timeline", "open", "timeline", hint="Show its kernels and idle time."),
            page.button(
                "Profile",
                "open",
                "profile",
                off=bool(counters),
                hint=counters or "Say why it is slow.",
            ),
        )


def _method(benchmark: Benchmark, picked: Entry | None) -> str:
    sentences = (
        [f"Answers were checked against {benchmark.reference}."] if benchmark.reference else []
    )
    if benchmark.cache:
        sentences.append(f"The L2 cache was {benchmark.cache}.")
    if picked and picked.method:
        sentences.append(f"Method: {picked.method}.")
    return " ".join(sentences)
