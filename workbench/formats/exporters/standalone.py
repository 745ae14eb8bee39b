"""A dispatch, or a sweep's winner, as a Python module or a C++ header that runs by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import BinaryIO

from workbench.errors import ArgumentValueError
from workbench.formats import registry
from workbench.formats.exporters.launch_formulas import LaunchFormulas, Observation, observed
from workbench.languages.standalone import ExportPlan
from workbench.model.results.dispatch import Case, Dispatch, Export
from workbench.model.results.sweep import Sweep
from workbench.version import VERSION

KINDS = {"python": "a Python module", "header": "a C++ header"}


def _about(name: str, device: str, emulated: bool) -> str:
    where = (
        "in emulation, so its configs say nothing about a GPU's speed"
        if emulated
        else f"on {device}"
    )
    return f"{name}, tuned by Kernel Workbench {VERSION} {where}."


def _export(kind: str, first: Observation, plan: Callable[[], ExportPlan]) -> Export:
    try:
        return Export(first.kernel.standalone(kind, plan()))
    except ArgumentValueError as reason:
        return Export("", f"'{first.kernel.name}' cannot be written as {KINDS[kind]}. {reason}")


def of_dispatch(dispatch: Dispatch, formulas: Sequence[LaunchFormulas]) -> dict[str, Export]:
    """`formulas` are those of each case of its rule."""

    @cache
    def plan() -> ExportPlan:
        if not dispatch.fingerprint:
            raise ArgumentValueError("Its sizes ran different kernels. Tune each by itself.")
        cases = [each.exported(case) for each, case in zip(formulas, dispatch.rule, strict=True)]
        about = _about(first.kernel.name, dispatch.device_name, dispatch.emulated)
        about += f" {dispatch.verdict} {dispatch.how_checked}"
        if any(each.first.absent != first.absent for each in formulas):
            raise ArgumentValueError("An argument is None at only some sizes.")
        axes = dispatch.varied_axes, dispatch.sources
        return ExportPlan(first.kernel.name, about, first.signature, first.absent, *axes, cases)

    if not formulas:
        return {}
    first = formulas[0].first
    return {kind: _export(kind, first, plan) for kind in KINDS}


def of_sweep(kind: str, sweep: Sweep) -> Export:
    """It takes only the integer arguments that it was checked with."""
    if sweep.launch is None:
        return Export("", f"A sweep from a file has no launch to write as {KINDS[kind]}.")
    if not ((best := sweep.best) and best.grid and best.block):
        return Export("", "No config of this sweep passed, so there is none to export.")
    seen = observed(sweep.launch.state, best.config, best.grid, best.block, {})

    def plan() -> ExportPlan:
        formulas = LaunchFormulas({}, [seen], lambda point: None)
        case = formulas.exported(Case({}, {}, 0, integers=formulas.integers()))
        about = _about(sweep.kernel_name, sweep.device_name, sweep.emulated)
        return ExportPlan(sweep.kernel_name, about, seen.signature, seen.absent, (), {}, [case])

    return _export(kind, seen, plan)


def _text(kind: str, result: Dispatch | Sweep) -> str:
    if isinstance(result, Sweep):
        text, refusal = of_sweep(kind, result)
    else:
        text, refusal = result.exports.get(kind, Export("", "This dispatch has no rule to export."))
    if refusal:
        raise ArgumentValueError(refusal)
    return text


def _write(kind: str, result: Dispatch | Sweep, file: BinaryIO) -> None:
    file.write(_text(kind, result).encode(errors="backslashreplace"))


def _suits_python(result: Dispatch | Sweep) -> bool:
    """Any other sweep's .py file is its list of configs."""
    return isinstance(result, Dispatch) or not (result.for_triton or result.launch is None)


for _kind, _suffixes in (("python", (".py",)), ("header", (".h", ".cuh", ".hpp"))):
    registry.register_writer(
        registry.Writer(
            _kind,
            KINDS[_kind],
            Dispatch | Sweep,
            partial(_write, _kind),
            _suffixes,
            can_gzip=False,
            is_implied=_suits_python if _kind == "python" else None,
        )
    )
