"""A tuned Triton kernel as a Python module that needs only Triton."""

from __future__ import annotations

import re
from functools import partial
from types import ModuleType
from typing import Any

import triton.language

from workbench.errors import ArgumentValueError
from workbench.interop.triton.jit import as_jit, is_jit
from workbench.languages.standalone import (
    ExportedCase,
    ExportPlan,
    comment,
    python_entry,
    python_rule,
    python_tuple,
    python_value,
)
from workbench.languages.triton import scripts


def python_module(function: Any, plan: ExportPlan) -> str:
    """`function` is the jit function, without its heuristics and its autotuner."""
    names = _Names()
    names.add_function(function, "kernel")
    if taken := names.values.keys() & {"choose", "cdiv", "next_power_of_2", plan.function}:
        raise ArgumentValueError(f"It uses the name '{min(taken)}', which the module needs too.")
    keywords = ", ".join(f"{name}={own}" for name, own in plan.arguments.items())
    entry = [
        *python_entry(plan, "Launch the kernel with the config that is tuned for this size."),
        f'    return kernel[chosen["grid"]]({keywords}, **chosen["config"])',
    ]
    parts = [
        f"{comment(plan.about, '#')}\n\n" + "\n".join(sorted(names.imports)),
        *(["\n".join(names.constants)] if names.constants else []),
        *names.functions,
        python_rule(plan, partial(_choice, plan)),
        "\n".join(entry),
    ]
    return "\n\n\n".join(each.strip("\n") for each in parts) + "\n"


def _choice(plan: ExportPlan, case: ExportedCase) -> str:
    settings = {name: _value(value) for name, value in case.config.settings().items()}
    settings |= {name: each.code(plan.axis_names, True) for name, each in case.sized.items()}
    config = ", ".join(f"{name}={code}" for name, code in settings.items())
    return f"dict(config=dict({config}), grid={python_tuple(case.grid, plan.axis_names)})"


def _value(value: Any) -> str:
    if isinstance(value, triton.language.constexpr):
        return f"triton.language.constexpr({_value(value.value)})"
    if isinstance(value, triton.language.dtype):
        return f"triton.language.dtype({value.name!r})"
    if type(value) is tuple:
        return f"({''.join(f'{_value(each)}, ' for each in value)})"
    return python_value(value)


class _Names:
    """The lines that define a jit function, and all that it refers to."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.imports = {"import triton"}
        self.constants: list[str] = []
        self.functions: list[str] = []

    def add_function(self, function: Any, name: str) -> None:
        jit = as_jit(function)
        self.values[name] = function
        for outside, value in scripts.outside_values(function).items():
            self._add(outside, value)
        options = {x: getattr(jit, x, None) for x in scripts.OPTIONS}
        given = ", ".join(f"{x}={value!r}" for x, value in options.items() if value)
        source = re.sub(r"^def \w+", f"def {name}", jit.src, count=1)
        self.functions.append(f"@triton.jit{f'({given})' if given else ''}\n{source}")

    def _add(self, name: str, value: Any) -> None:
        if name in self.values:
            if self.values[name] is not value:
                raise ArgumentValueError(f"It uses the name '{name}' for two different things.")
            return
        module = getattr(getattr(value, "fn", value), "__module__", None) or ""
        if is_jit(value) and not module.startswith("triton."):
            self.add_function(value, name)
            return
        self.values[name] = value
        if isinstance(value, ModuleType):
            if not scripts.is_standard(value):
                raise ArgumentValueError(
                    f"It reads from the module '{value.__name__}'. Import what it uses by name."
                )
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif module.startswith("triton.") and callable(value) and hasattr(value, "__name__"):
            self.imports.add(f"from {module} import {value.__name__} as {name}")
        else:
            self.constants.append(f"{name} = {_value(value)}")
