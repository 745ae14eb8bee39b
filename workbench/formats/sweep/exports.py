"""A sweep's best configs as Python text."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from workbench.errors import ArgumentValueError
from workbench.model.results.sweep import Sweep, Trial
from workbench.support.text import duration, literal, setting

_TRITON_DTYPE = re.compile(r"triton\.language\.[a-z][a-z0-9]*")


def _argument(value: Any) -> str:
    """A file has a dtype as its name. No other text from a file may become code."""
    return value if isinstance(value, str) and _TRITON_DTYPE.fullmatch(value) else literal(value)


def _comment(text: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())


def triton_list(sweep: Sweep, trials: Iterable[Trial]) -> str:
    lines = []
    for trial in trials:
        kwargs, fields = trial.config.kwargs.items(), dict(trial.config.given_fields)
        hook = fields.pop("pre_hook", None)
        given = [f"{{{', '.join(f'{name!r}: {_argument(value)}' for name, value in kwargs)}}}"]
        given += [f"{name}={literal(value)}" for name, value in fields.items()]
        said = duration(trial.time) + f", with the pre_hook {setting(hook)}" * bool(hook)
        lines.append(f"    triton.Config({', '.join(given)}),  {_comment(said)}")
    if not lines:
        raise ArgumentValueError("No config of this sweep ran well, so there is none to list.")
    about = (
        f"The best of {sweep.kernel_name} on {sweep.device_name}"
        + f", by {sweep.objective}" * (sweep.objective != "time")
        + ", in emulation" * sweep.emulated
    )
    return "\n".join([f"[  {_comment(about)}", *lines, "]"])
