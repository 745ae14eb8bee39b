"""Tune: what to try, and the sweep's progress."""

from __future__ import annotations

import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, warn
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, suggestion
from workbench.tuning.options import TuneOptions
from workbench.tuning.search.config_source import MAX_CONFIGS, listed
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.driver import Recipe, recipes, run
from workbench.views.launch.changes import WorkSnapshot
from workbench.views.markup import note, placeholder
from workbench.widgets.core import entries
from workbench.widgets.core.page import Page
from workbench.widgets.core.part import Fragments, Part, Verdict
from workbench.widgets.core.tools import Progress, Tool, rough_duration
from workbench.widgets.sections.sweep_results import SweepResults

_OPTIONS = [each.name for each in fields(TuneOptions) if each.name not in ("progress", "zeroed")]
_MAX_LISTED, _MAX_RESULTS = 64, 16
# Seconds after which the time left is estimated from a trial that has not ended.
_ESTIMATE_AFTER = 1.5

# A sweep that a button made has no variable. It lives as long as its launch, in `wb.show()`.
_results: weakref.WeakKeyDictionary[Launch, deque[Sweep]] = weakref.WeakKeyDictionary()


def recipe_for(launch: Launch, configs: Any, options: Mapping[str, Any]) -> Recipe:
    """With no configs, take the kernel's, or suggest values around those that the launch has."""
    for name in options.keys() - _OPTIONS:
        raise ArgumentTypeError(
            f"wb.show has no option {name!r}.{suggestion(name, _OPTIONS)} "
            f"It has: {', '.join(_OPTIONS)}."
        )
    if configs is None and launch.kernel.configs:
        configs = launch.kernel.configs
    if configs is None:
        settings = launch.config.kwargs.items()
        values = {
            k: sorted({v // 2 or v, v, 2 * v}) for k, v in settings if type(v) is int and v > 0
        }
        if launch.state.request.block_dim is None and "block_dim" not in values:
            values["num_warps"] = [2, 4, 8] if values else [1, 2, 4, 8, 16, 32]
        elif "block_dim" in launch.state.build.consumed:
            values["block_dim"] = [32, 64, 128, 256, 512]
        configs = Space(None, **values)
    elif not isinstance(configs, Space):
        configs = listed(configs, launch.config)
    return Recipe(weakref.ref(launch), configs, TuneOptions(**options))


def _described(configs: Space | list[Config]) -> str:
    """Return text that parses to exactly this space, or else an empty string."""
    if isinstance(configs, list) or any(len(v) > _MAX_LISTED for v in configs.choices.values()):
        return ""
    text = entries.space_text(configs.choices)
    try:
        same = entries.space(text) == {name: list(v) for name, v in configs.choices.items()}
    except ValueError:
        return ""
    return text if same else ""


class _Options(Part):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self._recipe, self.budget = recipe, recipe.options.budget
        self._text = self._given_text = _described(recipe.configs)

    @property
    def configs(self) -> Space | list[Config]:
        return self._configs(self._text)

    def _configs(self, text: str) -> Space | list[Config]:
        given = self._recipe.configs
        if text.strip() in (self._given_text, "") and (isinstance(given, list) or given.choices):
            return given
        if not text.strip():
            raise ArgumentValueError(
                "There is nothing to try yet. Type values for the kernel's macros, such as TILE = "
                "16, 32. To tune the block's size, record the launch without block_dim."
            )
        return Space(given.where if isinstance(given, Space) else None, **entries.space(text))

    def on_space(self, text: str) -> None:
        self._configs(text)
        self._text = text if text.strip() else self._given_text

    def on_budget(self, text: str) -> None:
        self.budget = entries.count("budget", text, 1, MAX_CONFIGS) if text.strip() else None

    def render(self, page: Page) -> Fragments:
        given, example = self._recipe.configs, "none yet. For a macro, write as in: TILE = 8, 16"
        if isinstance(given, list):
            example = f"the {count(len(given), 'config')} given"
        elif given.choices and not self._given_text:
            example = f"the space given, which has {', '.join(given.choices)}"
        budget = "The most configs to try. A search then chooses which."
        yield page.bar(
            page.field("values to try", "space", self._text, placeholder=example),
            page.field("budget", "budget", str(self.budget or ""), 5, "all", hint=budget),
        )


class TuneTool(Tool):
    """Its sweeps go to `results`, as they run and when they end."""

    label, noun, tab = "Tune", "sweep", "Sweep"
    hint = "Check and time each config, on copies of your arrays."

    def __init__(self, launch: Launch, recipe: Recipe, results: SweepResults) -> None:
        super().__init__()
        self._launch, self._recipe, self._results = launch, recipe, results
        self._options, self._total = _Options(recipe), 0
        # The launch at the last press, and at the last that gave a sweep.
        self._tried = self._tuned = WorkSnapshot(launch)
        # When a trial was first seen to have ended, and how many had.
        self._first_seen: tuple[float, int] | None = None

    @property
    def options(self) -> Part:
        return self._options

    @property
    def result(self) -> Sweep | None:
        return self._results.result

    def job(self) -> Callable[[], object]:
        options = replace(self._recipe.options, budget=self._options.budget, progress=False)
        self._first_seen, self._total, self._tried = None, 0, WorkSnapshot(self._launch)
        return partial(self._tune, Launch(self._launch.state), self._options.configs, options)

    def _tune(self, launch: Launch, configs: Space | list[Config], options: TuneOptions) -> None:
        self._results.so_far = lambda: None
        try:
            sweep = run(launch, configs, options, self._watch).sweep
            if not sweep.trials:
                raise KeyboardInterrupt
            recipes[sweep] = recipes[sweep]._replace(origin=self._recipe.origin)
            _results.setdefault(self._launch, deque(maxlen=_MAX_RESULTS)).append(sweep)
            self._results.sweep, self._tuned = sweep, self._tried
            if options.expected and sweep.best is None and sweep.columns.statuses["wrong"]:
                warn(
                    "Trials start from what the arrays hold now. If a Replay or your code has "
                    "changed them since expected= was computed, it no longer matches."
                )
        finally:
            self._results.so_far = None

    def _watch(self, so_far: Callable[[], Sweep], total: int) -> None:
        self._total, self._results.so_far = total, so_far

    def progress(self) -> Progress:
        so_far, now = self._results.so_far, time.monotonic()
        done = len(sweep.trials) if so_far and (sweep := so_far()) else 0
        if not done:
            return Progress("Compiling, and checking the starting config")
        if done >= self._total:
            return Progress(f"All {done:,} are done. Timing the fastest again", done, done)
        # The first trials waited for the worker and the compilers to start.
        then, before = self._first_seen = self._first_seen or (now, done)
        words = f"{done:,} of {count(self._total, 'config')}"
        if done > before or now - then > _ESTIMATE_AFTER:
            each = (now - then) / max(done - before, 1)
            words += f", about {rough_duration(each * (self._total - done))} left"
        return Progress(words, done, self._total)

    @property
    def outcome(self) -> Verdict | None:
        return self._results.verdict

    def changes(self) -> str:
        return (self._tried if self.problem else self._tuned).changes_but_config(self._launch)

    def details(self, page: Page) -> Fragments:
        if self.problem and self._results.sweep:
            yield note("This is the sweep from before.")
        if self.outcome:
            yield page.embed(self._results)
        elif page.live and not (self.running or self.problem):
            yield placeholder("Press Tune to find the fastest of these values.")
