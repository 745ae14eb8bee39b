"""What a sweep takes from a kernel that came autotuned: its configs, pruning and arrays to zero."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from workbench.errors import ArgumentTypeError
from workbench.languages.language import KernelOptions, LibraryLanguage, find_language
from workbench.model.launch.config import as_config
from workbench.model.results.diagnostics import remark
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count
from workbench.tuning.autotune.config_pruning import ConfigPruning


def as_declared(start: Launch, configs: Any) -> tuple[Any, tuple[str, ...], list[str]]:
    """Return the configs to try, the arrays that start as zeros, and warnings for the sweep.

    Only the kernel's own configs are pruned. `configs` may be another library's autotuner.
    """
    declared = start.kernel.definition.autotuning
    if isinstance(language := find_language(configs), LibraryLanguage):
        declared = language.define(configs, KernelOptions()).autotuning
    elif configs is not None and not (declared and _same(configs, declared.configs)):
        return configs, declared.reset_to_zero if declared else (), []
    if declared is None:
        raise ArgumentTypeError(
            f"Kernel '{start.kernel.name}' has no configs of its own. "
            "Pass a wb.Space, or a list of wb.Config."
        )
    own, state = list(declared.configs), start.state
    tuned = {name for config in own for name in config.settings()}
    fixed = {name: value for name, value in state.lasting.items() if name not in tuned}
    arguments = state.values | declared.implied(state.values | fixed)
    kept = ConfigPruning(declared.prune_configs_by).apply(own, arguments, fixed)
    if len(kept) == len(own):
        return kept, declared.reset_to_zero, []
    pruned = f"prune_configs_by kept {len(kept):,} of the kernel's {count(len(own), 'config')}."
    return kept, declared.reset_to_zero, [remark(pruned)]


def _same(configs: Any, own: Sequence[Any]) -> bool:
    alike = isinstance(configs, list | tuple) and len(configs) == len(own)
    return alike and all(as_config(a) == b for a, b in zip(configs, own, strict=True))
