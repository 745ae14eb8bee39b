"""Refuses a sweep over settings that cannot be tuned, before any config is tried."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from workbench.errors import ArgumentValueError, KernelFaultError
from workbench.model.launch.config import FIELDS, Config, varied
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.support.text import suggestion


def check_settings(start: LaunchState, configs: list[Config], trusted: Collection[str]) -> None:
    """Raise if the configs set a run-time argument, or vary a setting that has no effect.

    The `trusted` settings are assumed to have an effect.
    """
    kernel = start.definition.name
    refuse_arguments(kernel, [each.name for each in start.build.signature], configs)
    effective = start.config.settings().keys() | (start.build.consumed - start.derived.keys())
    effective -= start.ineffective().keys()
    for name in varied(configs):
        if name in effective or name in trusted:
            continue
        if reason := _why_ineffective(start, name, configs):
            others = () if name in FIELDS else {*start.build.consumed, *FIELDS} - {name}
            raise ArgumentValueError(
                f"The sweep varies '{name}', which has no effect on kernel "
                f"'{kernel}': {reason}.{suggestion(name, others)}"
            )


def refuse_arguments(kernel: str, arguments: Iterable[str], configs: list[Config]) -> None:
    for name in {name for config in configs for name in config.kwargs}.intersection(arguments):
        raise ArgumentValueError(
            f"'{name}' is a run-time argument of kernel '{kernel}', so a config cannot "
            "set it: every config must solve the same problem. To tune it, make it a macro or a "
            "tl.constexpr. To tune for each of its values, record a launch for each."
        )


def _why_ineffective(start: LaunchState, name: str, configs: list[Config]) -> str | None:
    """Return why a setting has no effect, if it has none in the first and last configs with it."""
    having, reason = [config for config in configs if name in config.settings()], None
    for config in dict.fromkeys([*having[:2], *having[-2:]]):
        launch = Launch(start)
        try:
            # Setting the state lets the device refuse the config too.
            launch.state = state = start.with_config(config)
        except KernelFaultError:
            raise
        # The config's own trial will report this.
        except Exception:
            continue
        if why := state.ineffective().get(name):
            reason = why
        # A setting that a heuristic also gives proves nothing: the value may just equal that one.
        elif name not in state.derived:
            return None
    return reason
