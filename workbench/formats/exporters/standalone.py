"""A dispatch, or a sweep's winner, as a Python module or a C++ header that needs nothing of ours.

The user's functions cannot go into a file. So each size that they gave, such as a grid, is written
as the formula that gives the same at every problem size that ran.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod
from numbers import Integral
from typing import Any, BinaryIO, NamedTuple

from workbench.analysis.size_formulas import formula_for
from workbench.errors import ArgumentValueError
from workbench.formats import registry
from workbench.languages.definition import Definition
from workbench.languages.standalone import ExportedCase, ExportPlan, Formulas
from workbench.model.launch.bounds import NO_CLUSTER, axes
from workbench.model.launch.config import Config, config_of
from workbench.model.launch.signature import Signature
from workbench.model.results.dispatch import Case, Dispatch, Export
from workbench.model.results.points import Point
from workbench.model.results.size_formula import SizeFormula, Term
from workbench.model.results.sweep import Sweep, Trial
from workbench.runtime.launch.geometry import worked_out
from workbench.runtime.launch.state import LaunchState
from workbench.version import VERSION

KINDS = {"python": "a Python module", "header": "a C++ header"}


class Observation(NamedTuple):
    """How one config was launched at one size. `obstacle` is why that cannot be exported."""

    point: Point
    kernel: Definition
    signature: Signature
    config: Config
    integers: dict[str, int]
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_mem: int
    work: tuple[int, ...]
    obstacle: str


def observed(state: LaunchState, trial: Trial, point: Point) -> Observation:
    """`state` is the launch that was tuned, and the trial has run."""
    assert trial.grid
    assert trial.block
    config, signature = state.settle(trial.config), state.build.signature
    request: Any = worked_out(state.definition, state.request, config, state.values)[0]
    sizes, work, obstacle = state.build.compiled_sizes, tuple[int, ...](), ""
    grid = axes("grid", request.grid) if sizes and request.grid is not None else trial.grid
    if signature.bounds:
        work = axes("dim", request.dim or prod(trial.grid) * trial.block[0], most_axes=4)
    has_clusters = config.num_ctas > 1 or state.call.bounds.cluster != NO_CLUSTER
    if has_clusters and not (sizes or state.build.function.cluster):
        obstacle = "It is launched in clusters. Fix their size in the source, by __cluster_dims__."
    if state.build.uses:
        obstacle = (
            "It uses variables, which each config would have a copy of. Pass them as arguments."
        )
    if state.adjoint or config.pre_hook or config.ir_override:
        obstacle = "A file cannot hold a backward launch, a pre_hook or an ir_override."
    values = state.values.items()
    integers = {x: int(v) for x, v in values if isinstance(v, Integral) and not isinstance(v, bool)}
    return Observation(
        *(point, state.definition, signature, config, integers),
        *((*grid, 1, 1)[:3], trial.block, request.shared_mem, work, obstacle),
    )


def _hints(seen: Sequence[Observation]) -> list[Any]:
    first = seen[0]
    steady = (
        v for x, v in first.integers.items() if all(each.integers.get(x) == v for each in seen)
    )
    return [*first.config.settings().values(), *first.block, *steady]


def integer_formulas(seen: Sequence[Observation]) -> dict[str, SizeFormula]:
    """Leave out an argument that follows no formula, such as a random seed."""
    points, hints = [each.point for each in seen], _hints(seen)
    every = {x: [each.integers.get(x) for each in seen] for x in seen[0].integers}
    found = {name: formula_for(points, values, hints) for name, values in every.items()}
    return {name: formula for name, formula in found.items() if formula is not None}


def sources_of(rule: Sequence[Case]) -> dict[str, tuple[str, int]]:
    """Prefer an argument of the axis's own name, and then one that equals it."""
    found = {}
    for axis in rule[0].spans if rule else ():
        multiples = [
            (name != axis, formula.scale, name)
            for name, formula in rule[0].integers.items()
            if formula == SizeFormula(formula.scale, (Term((axis,)),))
            and all(each.integers.get(name) == formula for each in rule)
        ]
        if multiples:
            _, multiple, name = min(multiples)
            found[axis] = name, multiple
    return found


def _exported_case(case: Case, seen: Sequence[Observation]) -> ExportedCase:
    for each in filter(lambda each: each.obstacle, seen):
        raise ArgumentValueError(each.obstacle)
    points, hints = [each.point for each in seen], _hints(seen)

    def formula(what: str, values: Sequence[Any]) -> SizeFormula:
        if (found := formula_for(points, values, hints)) is None:
            raise ArgumentValueError(
                f"Its {what} follows the size in a way that has no simple formula. Launch it "
                "yourself, with the config that config() gives."
            )
        return found

    def formulas(name: str, trimmed: bool = True) -> Formulas:
        columns = zip(*(getattr(each, name) for each in seen), strict=True)
        found = [formula(name, each) for each in columns]
        while trimmed and found[1:] and found[-1] == SizeFormula(1):
            found.pop()
        return tuple(found)

    every = {x: [each.config.settings().get(x) for each in seen] for x in seen[0].config.settings()}
    steady = {x: values[0] for x, values in every.items() if all(v == values[0] for v in values)}
    sized = {x: formula(x, values) for x, values in every.items() if x not in steady}
    shared_mem = formula("shared memory", [each.shared_mem for each in seen])
    sizes = formulas("grid"), formulas("block"), shared_mem, formulas("work", trimmed=False)
    return ExportedCase(case, config_of(steady), sized, *sizes)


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


def of_dispatch(
    dispatch: Dispatch, observations: Sequence[Sequence[Observation]]
) -> dict[str, Export]:
    """`observations` are those of each case's config."""

    @cache
    def plan() -> ExportPlan:
        if not dispatch.fingerprint:
            raise ArgumentValueError("Its sizes ran different kernels. Tune each by itself.")
        cases = list(map(_exported_case, dispatch.rule, observations))
        about = _about(first.kernel.name, dispatch.device_name, dispatch.emulated)
        about += f" {dispatch.verdict}"
        return ExportPlan(
            first.kernel.name, about, first.signature, dispatch.varied_axes, dispatch.sources, cases
        )

    if not observations:
        return {}
    first = observations[0][0]
    return {kind: _export(kind, first, plan) for kind in KINDS}


def of_sweep(kind: str, sweep: Sweep) -> Export:
    """It takes only the integer arguments that it was checked with."""
    if sweep.launch is None:
        return Export("", f"A sweep from a file has no launch to write as {KINDS[kind]}.")
    if sweep.best is None:
        return Export("", "No config of this sweep passed, so there is none to export.")
    seen = observed(sweep.launch.state, sweep.best, {})

    def plan() -> ExportPlan:
        case = _exported_case(Case({}, {}, 0, integers=integer_formulas([seen])), [seen])
        about = _about(sweep.kernel_name, sweep.device_name, sweep.emulated)
        return ExportPlan(sweep.kernel_name, about, seen.signature, (), {}, [case])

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
