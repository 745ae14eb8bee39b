"""The picked trial of a sweep: its launch, Replay and code to paste, or how two trials differ."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import mul

from workbench.model.launch.bounds import Bounds
from workbench.model.launch.occupancy import ARCHITECTURES, occupancy
from workbench.model.results.sweep import RIGHT, Trial, config_label
from workbench.runtime.launch.launch import Launch
from workbench.support.text import shortened
from workbench.tuning.sweep.driver import recipes
from workbench.views.live_entries import variable_names
from workbench.views.markup import Html, badge, code, copy_button, div, error, note
from workbench.views.source_code import config_code
from workbench.views.sweep_data import SweepData
from workbench.views.tables import Table
from workbench.views.trial_tables import compare_trials
from workbench.widgets.core.part import Fragments, Page, Part, explained, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.launch import Inspector
from workbench.widgets.sections.bounds import BoundsView
from workbench.widgets.sections.occupancy import OccupancyView
from workbench.widgets.sections.replay import ReplayView

_NO_KERNEL = (
    "Replay is off: this sweep has no kernel or arrays to launch. It has only recorded times."
)


class TrialView(Part):
    def __init__(self) -> None:
        super().__init__()
        self._replay, self._inspector = ReplayView(""), Inspector()
        self._differences = TableView(Table("differences"), page_rows=30)
        self._recorded: dict[str, tuple[str, Part]] = {}
        self._opened: tuple[int, int] | None = None

    def show(self, data: SweepData, rows: Sequence[int], picks: int) -> None:
        """Show the picked `rows`, and open the last. `picks` is how many the user has made."""
        self._data, self._trials = data, [data.trials[row] for row in rows]
        self._ranks, trial = [row + 1 for row in rows], self._trials[-1]
        if (id(trial), picks) == self._opened:
            return
        self._opened, self.problem = (id(trial), picks), None
        launch, why_not = _launch_of(data.sweep.launch, trial)
        self._replay.swap(why_not or launch or "", config_label(trial.config, data.names))
        self._inspector.show(launch, by_user=bool(picks))
        self._recorded = {} if launch else _as_recorded(trial)
        self.folded = set() if picks else set(self._recorded)

    @property
    def _origin(self) -> Launch | None:
        recipe = recipes.get(self._data.sweep)
        return recipe.origin() if recipe else None

    def on_apply(self) -> None:
        if origin := self._origin:
            origin.set_config(self._trials[-1].config)

    def render(self, page: Page) -> Fragments:
        yield div("wb-detail", *self._contents(page))

    def _contents(self, page: Page) -> Fragments:
        data, trial = self._data, self._trials[-1]
        passed = trial.status in RIGHT
        kind = f"Rank {self._ranks[-1]:,}" if passed else "Failed"
        if len(self._trials) > 1:
            kind = "B"
            yield self._compared(page)
        status = badge(data.status_label(trial), data.tone(trial))
        yield title(kind, self._label(trial), status, data.time_text(trial.time) if passed else "")
        if trial.reason:
            yield note(trial.reason) if passed else error(trial.reason)
        yield div("wb-paste", *self._code(page, trial))
        yield page.messages()
        yield page.embed(self._replay)
        yield page.embed(self._inspector)
        for name, (summary, section) in self._recorded.items():
            yield page.section(name, f"{summary}, as recorded", section)

    def _label(self, trial: Trial) -> str:
        return shortened(config_label(trial.config, self._data.names), 140)

    def _compared(self, page: Page) -> Html:
        sentence, table = compare_trials(self._data, *self._trials)
        self._differences.show(table)
        heading = title("What differs", "", f"A is {self._label(self._trials[0])}")
        return div("wb-compared", heading, div("wb-lead", sentence), page.embed(self._differences))

    def _code(self, page: Page, trial: Trial) -> Fragments:
        origin = self._origin
        name = variable_names().get(id(origin)) if origin else None
        text = f"{name or 'cmd'}.set_config({config_code(trial.config)})"
        yield code(text)
        if page.live:
            yield copy_button("Copy", text)
        if origin and trial.status in RIGHT:
            in_use = origin.config == trial.config
            words = f"{'In use by' if in_use else 'Apply to'} {name or 'the launch'}"
            yield page.button(words, "apply", off=in_use)


def _as_recorded(trial: Trial) -> dict[str, tuple[str, Part]]:
    """Return the summary and the view of each section that a trial's own numbers can fill."""
    if not (trial.grid and trial.block and 0 < prod(trial.block) <= 1024 and all(trial.grid)):
        return {}
    shape = tuple(map(mul, trial.grid, trial.block))
    bounds = BoundsView(Bounds(shape, trial.grid, trial.block, knows_work=False))
    sections: dict[str, tuple[str, Part]] = {"Bounds": (bounds.summary, bounds)}
    if trial.occupancy is not None and trial.registers and trial.registers <= 255:
        threads, registers, shared = prod(trial.block), int(trial.registers), trial.shared_mem or 0
        choices = [occupancy(arch, threads, registers, int(shared)) for arch in ARCHITECTURES]
        fitting = [each for each in choices if each.fraction == trial.occupancy] or choices
        shown = next((each for each in fitting if each.arch == "sm_90"), fitting[0])
        origin = "The sweep does not record its architecture, so choose it above."
        sections["Occupancy"] = f"{trial.occupancy:.0%}", OccupancyView(shown, origin)
    return sections


def _launch_of(start: Launch | None, trial: Trial) -> tuple[Launch | None, str]:
    """Return the trial's launch on the user's arrays, and the reason if it may not be replayed."""
    if start is None:
        return None, _NO_KERNEL
    refusal = f"Replay is off: this config failed ({trial.status}), and would use your own arrays."
    if trial.status in ("invalid", "compile_error"):
        return None, "Replay is off: this config cannot be launched."
    launch = Launch(start.state)
    try:
        launch.state = launch.state.with_config(trial.config)
    except Exception as failure:
        return None, f"Replay is off. {explained(failure)}"
    return launch, "" if trial.status in RIGHT else refusal
