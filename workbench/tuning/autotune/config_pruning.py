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
    """The checked rules of `prune_configs_by`. Its functions are called as Triton calls them."""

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
        self._early_prune, self._perf_model = map(given.get, _RULES[:2])
        if "top_k" in given and not self._perf_model:
            raise ArgumentValueError("top_k needs a perf_model to rank the configs by.")
        top_k = given.get("top_k", 1.0)
        limit = 1.0 if isinstance(top_k, float) else float("inf")
        if not (isinstance(top_k, Real) and 0 < float(top_k) <= limit):
            raise ArgumentValueError(
                f"top_k must be a count from 1 up, or a fraction up to 1.0, but got {brief(top_k)}."
            )
        self._top_k: Any = top_k

    def apply(self, configs: list[Config], arguments: Meta, settings: Meta) -> list[Config]:
        """Return the configs that the rules keep for a call's arguments and settings."""
        top_k = self._top_k
        count = max(int(len(configs) * top_k), 1) if isinstance(top_k, float) else int(top_k)
        if self._early_prune:
            kept = list(self._early_prune(list(configs), dict(arguments), **settings) or ())
            if not kept:
                raise ArgumentValueError("early_config_prune kept no config, so none can be tried.")
            configs = listed(kept, Config())
        if (model := self._perf_model) and len(configs) > count:
            known = arguments | settings
            configs = sorted(configs, key=lambda c: model(**(c.all_kwargs() | known)))[:count]
        return configs
