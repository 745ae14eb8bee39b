"""The Tune button: what to try, the sweep's progress, and Stop."""

from __future__ import annotations

import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

from workbench.errors import ArgumentTypeError, warn
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count, suggestion
from workbench.tuning.options import TuneOptions
from workbench.tuning.search.config_source import MAX_CONFIGS, listed
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.driver import Recipe, recipes, run
from workbench.views.markup import Html, div, tag
from workbench.widgets.core import entries
from workbench.widgets.core.part import Fragments, Page, Part
from workbench.widgets.core.tasks import Task, TaskPart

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


class TuneBar(TaskPart):
    """The Tune controls. `sweep` is the latest result. `so_far` gives the one that is running."""

    launching = ("tune",)

    def __init__(self, launch: Launch, recipe: Recipe, shown: Part) -> None:
        super().__init__()
        self._launch, self._recipe, self._shown = launch, recipe, weakref.ref(shown)
        self._text = self._given_text = _described(recipe.configs)
        self._budget = recipe.options.budget
        self._total, self._began = 0, 0.0
        self._first_seen: tuple[float, int] | None = None
        self.so_far: Callable[[], Sweep] | None = None
        self.sweep: Sweep | None = None

    def _configs(self, text: str) -> Space | list[Config]:
        given = self._recipe.configs
        if text.strip() in (self._given_text, "") and (isinstance(given, list) or given.choices):
            return given
        return Space(given.where if isinstance(given, Space) else None, **entries.space(text))

    def on_space(self, text: str) -> None:
        self._configs(text)
        self._text = text

    def on_budget(self, text: str) -> None:
        self._budget = entries.count("budget", text, 1, MAX_CONFIGS) if text.strip() else None

    def on_tune(self) -> Task | None:
        if self.running:
            return None
        options = replace(self._recipe.options, budget=self._budget, progress=False)
        work = partial(self._tune, self._configs(self._text), options)
        self._task = Task("sweep", work, self, self._shown())
        self._began, self._first_seen, self._total = time.monotonic(), None, 0
        return self._task

    def _tune(self, configs: Space | list[Config], options: TuneOptions) -> None:
        try:
            sweep = run(self._launch, configs, options, self._watch).sweep
            if not sweep.trials:
                raise KeyboardInterrupt
            recipes[sweep] = recipes[sweep]._replace(origin=self._recipe.origin)
            _results.setdefault(self._launch, deque(maxlen=_MAX_RESULTS)).append(sweep)
            self.sweep = sweep
            if options.expected and sweep.best is None and sweep.columns.statuses["wrong"]:
                warn(
                    "Trials start from what the arrays hold now. If a Replay or your code has "
                    "changed them since expected= was computed, it no longer matches."
                )
        finally:
            self.so_far = None

    def _watch(self, so_far: Callable[[], Sweep], total: int) -> None:
        self._total, self.so_far = total, so_far

    def render(self, page: Page) -> Fragments:
        given, example = self._recipe.configs, "TILE = 8, 16; num_warps = 4, 8"
        if isinstance(given, list):
            example = f"the {count(len(given), 'config')} given"
        elif given.choices and not self._given_text:
            example = f"the space given, which has {', '.join(given.choices)}"
        box = page.entry("values to try", "space", None, self._text, placeholder=example)
        hint = "Check and time each config, on copies of your arrays."
        yield page.bar(
            page.button("Tune", "tune", css="wb-primary", off=self.running, hint=hint),
            tag("label", "wb-grow", "try", box),
            page.field("budget", "budget", str(self._budget or ""), 5, "all"),
            page.button("Stop", "stop", off=not self.running),
        )
        if self.running and page.live:
            yield self._progress()

    def _progress(self) -> Html:
        so_far, now = self.so_far, time.monotonic()
        done = len(so_far().trials) if so_far else 0
        words = "Compiling, and checking the starting config"
        if done and done >= self._total:
            words = f"All {done:,} are done. Re-timing the finalists"
        elif done:
            # The first trials waited for the worker and the compilers to start.
            then, before = self._first_seen = self._first_seen or (now, done)
            words = f"{done:,} of {count(self._total, 'config')}"
            if done > before or now - then > _ESTIMATE_AFTER:
                each = (now - then) / max(done - before, 1)
                words += f", about {_rough_duration(each * (self._total - done))} left"
        meter = tag("progress", "", max=self._total or 1, value=done, aria_label="Sweep progress")
        status = tag("span", "", f"{words}. {_rough_duration(now - self._began)} so far.")
        return div("wb-progress", meter, status)


def _rough_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
