"""Where a sweep's configs come from: all of a list or a space in order, or a search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, KernelFaultError
from workbench.model.launch.config import FIELDS, Config, Hook, as_config, varied
from workbench.model.results.sweep import Trial
from workbench.runtime.launch.launch import Launch
from workbench.support.numbers import whole_number
from workbench.support.text import brief, suggestion
from workbench.tuning.search.budgeted_search import BudgetedSearch
from workbench.tuning.search.space import Space

MAX_CONFIGS = 100_000
MAX_COMBINATIONS = 5_000_000
_USE_A_BUDGET = "Pass budget= to search it, or give fewer values."


class ConfigSource(ABC):
    """`total` is the most configs that there will be. `hooks` are those that `resume` needs."""

    total: int
    hooks: Collection[Hook | None] = ()

    @abstractmethod
    def take(self, most: int) -> list[Config]:
        """Return the next configs. There may be none until a result is told."""

    @abstractmethod
    def tell(self, config: Config, time: float) -> None: ...

    @abstractmethod
    def resume(self, saved: list[Trial]) -> list[Config]:
        """Return the configs of those saved trials that come first, and need no telling."""


class _InOrder(ConfigSource):
    def __init__(self, configs: list[Config]) -> None:
        self.total, self._rest = len(configs), iter(configs)

    def take(self, most: int) -> list[Config]:
        return list(islice(self._rest, most))

    def tell(self, config: Config, time: float) -> None:
        pass

    def resume(self, saved: list[Trial]) -> list[Config]:
        return []


class _Searched(ConfigSource):
    def __init__(self, search: BudgetedSearch, hooks: Collection[Hook | None]) -> None:
        self.total, self._search, self.hooks = search.total, search, hooks

    def take(self, most: int) -> list[Config]:
        return list(islice(iter(self._search.ask, None), most))

    def tell(self, config: Config, time: float) -> None:
        self._search.tell(config, time)

    def resume(self, saved: list[Trial]) -> list[Config]:
        times: dict[Config, float] = {}
        for trial in saved:
            if len(times) < self.total and self._search.holds(trial.config):
                times.setdefault(trial.config, trial.time)
        for config, time in times.items():
            self.tell(config, time)
        return list(times)


def supply_of(
    start: Launch, configs: Any, budget: int | None, seed: int | None, trusted: Collection[str] = ()
) -> ConfigSource:
    """Raises for configs that are not worth trying, before any is tried.

    The `trusted` settings are taken to have an effect.
    """
    if seed is not None:
        whole_number("seed", seed)
    if budget is not None and whole_number("budget", budget, least=1) > MAX_CONFIGS:
        raise ArgumentValueError(f"budget can be at most {MAX_CONFIGS:,}, but got {budget:,}.")
    if budget is not None and isinstance(configs, Space):
        search = BudgetedSearch(configs, budget, seed, start.config)
        _refuse_pointless(start, _samples_of(configs, start.config), trusted)
        return _Searched(search, configs.choices.get("pre_hook", [start.config.pre_hook]))
    found = listed(configs, start.config)
    _refuse_pointless(start, found, trusted)
    if budget is None:
        return _InOrder(found)
    return _Searched(BudgetedSearch(found, budget, seed), {config.pre_hook for config in found})


def _samples_of(space: Space, base: Config) -> list[Config]:
    """Return a few configs among which each of the space's settings varies, if it does."""
    rows = ({name: values[end] for name, values in space.choices.items()} for end in (0, -1))
    return [base.replace(**row) for row in rows]


def listed(configs: Any, base: Config, advice: str = _USE_A_BUDGET) -> list[Config]:
    """Return every config. A space's rows are laid over `base`. `advice` is for one too large."""
    if isinstance(configs, Space):
        if configs.unfiltered_size > MAX_COMBINATIONS:
            raise ArgumentValueError(
                f"The space has {configs.unfiltered_size:,} combinations, but a sweep can walk "
                f"at most {MAX_COMBINATIONS:,}. {advice}"
            )
        made = (base.replace(**row) for row in configs.rows())
    elif isinstance(configs, Iterable) and not isinstance(configs, str | Mapping):
        made = (as_config(config) for config in configs)
    else:
        raise ArgumentTypeError(
            f"configs must be a wb.Space or a list of wb.Config, but got {brief(configs)}."
        )
    found = list(islice(made, MAX_CONFIGS + 1))
    if len(found) > MAX_CONFIGS:
        advice = advice if isinstance(configs, Space) else "Make them a wb.Space."
        raise ArgumentValueError(f"A sweep takes at most {MAX_CONFIGS:,} configs. {advice}")
    if not found:
        space = isinstance(configs, Space)
        cause = "`where` rejects every config" if space else "The list is empty"
        raise ArgumentValueError(f"{cause}, so there is nothing to try.")
    return found


def _refuse_pointless(start: Launch, configs: list[Config], trusted: Collection[str]) -> None:
    """Refuse a sweep over a setting that has no effect, judging by a few configs that have it."""
    refuse_arguments(
        start.kernel.name, [each.name for each in start.state.build.signature], configs
    )
    effective = (
        start.config.settings().keys() | start.state.build.consumed - start.state.derived.keys()
    )
    effective -= start.state.ineffective().keys()
    for name in varied(configs):
        if name in effective or name in trusted:
            continue
        having = [config for config in configs if name in config.settings()]
        reason = None
        for config in dict.fromkeys([*having[:2], *having[-2:]]):
            if launch := _configured(start, config):
                why = launch.state.ineffective().get(name)
                # A value that happens to be a heuristic's own shows no effect.
                if why is None and name in launch.state.derived:
                    continue
                if (reason := why) is None:
                    break
        if reason:
            others = () if name in FIELDS else {*start.state.build.consumed, *FIELDS} - {name}
            raise ArgumentValueError(
                f"The sweep varies '{name}', which has no effect on kernel "
                f"'{start.kernel.name}': {reason}.{suggestion(name, others)}"
            )


def refuse_arguments(kernel: str, arguments: Iterable[str], configs: list[Config]) -> None:
    for name in {name for config in configs for name in config.kwargs}.intersection(arguments):
        raise ArgumentValueError(
            f"'{name}' is a run-time argument of kernel '{kernel}', so a config cannot "
            "set it: every config must solve the same problem. To tune it, make it a macro or a "
            "tl.constexpr. To tune for each of its values, record a launch for each."
        )


def _configured(start: Launch, config: Config) -> Launch | None:
    launch = Launch(start.state)
    try:
        launch.state = launch.state.with_config(config)
    except KernelFaultError:
        raise
    # The config's own trial says what is wrong.
    except Exception:
        return None
    return launch
