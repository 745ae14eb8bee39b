"""`prune_configs_by`: which of an autotuned kernel's configs are worth trying."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError
from workbench.model.launch.config import Config, Meta
from workbench.support.text import brief, suggestion
from workbench.tuning.search.config_source import listed

_RULES = ("early_config_prune", "perf_model", "top_k")


class ConfigPruning:
    """The functions are called as Triton calls them."""

    def __init__(self, rules: Mapping[str, Any] | None) -> None:
        if not isinstance(rules, Mapping | None):
            raise ArgumentTypeError(f"prune_configs_by must be a dict, but got {brief(rules)}.")
        given = {name: rule for name, rule in (rules or {}).items() if rule is not None}
        for name, rule in given.items():
            if name not in _RULES:
                raise UnknownNameError(
                    f"prune_configs_by has no {name!r}.{suggestion(name, _RULES)} "
                    f"It takes: {', '.join(_RULES)}."
                )
            if name != "top_k" and not callable(rule):
                raise ArgumentTypeError(f"{name} must be a function, but got {brief(rule)}.")
        self._early, self._model, top = (given.get(name) for name in _RULES)
        if top is not None and not self._model:
            raise ArgumentValueError("top_k needs a perf_model to rank the configs by.")
        self._top: Any = 1.0 if top is None else top
        if not (isinstance(self._top, Real) and 0 < float(self._top) <= self._most()):
            raise ArgumentValueError(
                f"top_k must be a count from 1 up, or a share up to 1.0, but got {brief(top)}."
            )

    def _most(self) -> float:
        return 1.0 if isinstance(self._top, float) else float("inf")

    def of(self, configs: list[Config], arguments: Meta, settings: Meta) -> list[Config]:
        top = self._top
        count = max(int(len(configs) * top), 1) if isinstance(top, float) else int(top)
        if self._early:
            kept = self._early(list(configs), dict(arguments), **settings)
            if not (kept := list(kept or ())):
                raise ArgumentValueError("early_config_prune kept no config, so none can be tried.")
            configs = listed(kept, Config())
        if (model := self._model) and len(configs) > count:
            known = arguments | settings
            configs = sorted(configs, key=lambda c: model(**(c.all_kwargs() | known)))[:count]
        return configs
