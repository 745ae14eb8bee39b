"""A sweep's best configs as Python text, to paste into `triton.autotune`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from workbench.model.launch.config import Config
from workbench.support.text import duration, literal, setting

_TRITON_DTYPE = re.compile(r"triton\.language\.[a-z][a-z0-9]*")


def triton_list(heading: str, timed_configs: Iterable[tuple[Config, float]]) -> str:
    """Return a list of `triton.Config`, with `heading` and each time in seconds as comments."""
    lines = []
    for config, time in timed_configs:
        fields, remark = dict(config.given_fields), duration(time)
        if hook := fields.pop("pre_hook", None):
            remark += f", with the pre_hook {setting(hook)}"
        kwargs = ", ".join(f"{name!r}: {_argument(value)}" for name, value in config.kwargs.items())
        options = "".join(f", {name}={literal(value)}" for name, value in fields.items())
        lines.append(f"    triton.Config({{{kwargs}}}{options}),  {_comment(remark)}")
    return "\n".join([f"[  {_comment(heading)}", *lines, "]"])


def _argument(value: Any) -> str:
    """A file has a dtype as its name. No other text from a file may become code."""
    return value if isinstance(value, str) and _TRITON_DTYPE.fullmatch(value) else literal(value)


def _comment(text: str) -> str:
    return "# " + " ".join("".join(c if c.isprintable() else " " for c in text).split())
