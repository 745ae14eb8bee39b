"""`wb.bench`."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from workbench.benchmarking.one_point import (
    BenchSetup,
    DeviceLostError,
    Implementation,
    PointRun,
    failure_of,
    is_out_of_memory,
)
from workbench.devices import capture_rules
from workbench.devices.interfaces.timer import Conditions
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError, warn
from workbench.model import live_objects
from workbench.model.display import previewing
from workbench.model.results.benchmark import Benchmark, Entry
from workbench.model.results.diagnostics import remark
from workbench.model.results.points import (
    Point,
    key_of,
    point_label,
    points_of,
    require_keywords,
    stored,
)
from workbench.runtime import listeners
from workbench.support.text import brief, count, listed, setting, suggestion
from workbench.timing import sampling
from workbench.timing.callables import TRACED
from workbench.timing.measure import peak_above
from workbench.tuning.options import TuneOptions
from workbench.tuning.sweep.progress import counting_bar

Amount = float | Callable[..., float] | None
_RESERVED = "implementation", "status", "time", "error", "reason"

_recipes: weakref.WeakKeyDictionary[Benchmark, tuple[BenchSetup, list[Point]]]
_recipes = weakref.WeakKeyDictionary()


def bench(
    implementations: Mapping[str, Implementation],
    inputs: Callable[..., Any],
    over: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]] | None = None,
    *,
    reference: str | Implementation | None = None,
    bytes: Amount = None,
    flops: Amount = None,
    cache: str = "cold",
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool = True,
) -> Benchmark:
    """Check and time several implementations of one function, in turns, at each problem size.

    `over` is a dict of axes, or a list of dicts for chosen points. `inputs` takes a point's values
    as keywords, and returns a tuple of arguments. Each implementation takes those, leaves them as
    they are, and returns its output or a tuple of outputs. It may use any library.

    Answers are checked against `reference`: an implementation's name, or a function that is not
    timed. With none, they must all agree. One that is wrong or fails at a point gets that status
    there, and cannot win. `bytes` and `flops` are numbers, or functions of the axes.

    Times are device times, as `wb.measure` gives them. The cache is cold unless `cache` says, so
    that small sizes do not run from it. An interrupt returns the points so far.

        b = wb.bench({"mine": softmax, "torch": lambda x: x.softmax(-1)},
                     lambda n: (torch.randn(4096, n, device="cuda"),), {"n": [256, 4096]},
                     reference="torch", bytes=lambda n: 2 * 4 * 4096 * n)
    """
    sampling.check_cache(cache)
    checked, points = TuneOptions(rtol=rtol, atol=atol), points_of([{}] if over is None else over)
    _check_functions(implementations, reference)
    require_keywords("inputs", inputs, points[0])
    if taken := [name for name in points[0] if name in _RESERVED]:
        raise ArgumentValueError(f"An axis cannot be called {taken[0]!r}, which names a column.")
    amounts = [(_amount("bytes", bytes, each), _amount("flops", flops, each)) for each in points]
    # An implementation may capture, so this is only a check.
    with capture_rules.outside_captures("wb.bench"):
        device = get_device()
    setup = BenchSetup(
        device, dict(implementations), inputs, reference, cache, checked.rtol, checked.atol
    )
    results, ending = _Results(setup), ""
    with (
        listeners.unrecorded(),
        device.executor.use_stream(None),
        counting_bar("Benchmarking", len(points), progress, "point") as advance,
        previewing(results.so_far, progress) as preview,
    ):
        try:
            for point, (moved, computed) in zip(points, amounts, strict=True):
                results.add(point, moved, computed)
                advance(1)
                preview()
        except KeyboardInterrupt:
            ending = "Interrupted"
        except DeviceLostError as lost:
            results.entries += [lost.entry] if lost.entry.implementation else []
            ending = "A kernel's fault made the GPU unusable until Python is restarted. It ended"
    result = replace(results.so_far(), ended_early=bool(ending))
    if ending:
        warn(note := f"{ending} after {results.points:,} of {count(len(points), 'point')}.")
        result = replace(result, warnings=(*result.warnings, note))
    _recipes[result] = setup, points
    return live_objects.note(result)


def call_of(benchmark: Benchmark, entry: Entry) -> Callable[[], Callable[[], object]] | None:
    """Return a function that makes an entry's inputs anew, and gives the call that was timed.

    A benchmark from a file has none.
    """
    if benchmark not in _recipes:
        return None
    setup, points = _recipes[benchmark]
    point = next(each for each in points if key_of(each) == key_of(entry.point))
    return lambda: partial(setup.implementations[entry.implementation], *setup.arguments(point))


class _Results:
    def __init__(self, setup: BenchSetup) -> None:
        self._setup, self.entries, self.points = setup, list[Entry](), 0
        self._conditions, self._warnings = list[Conditions](), dict[str, None]()
        self._peaks: dict[str, Any] = {}

    def add(self, point: Point, moved: float, computed: float) -> None:
        run, timer = PointRun(self._setup, point), self._setup.device.timer
        self._conditions.append(timer.conditions())
        try:
            run.run()
        except DeviceLostError:
            raise
        except Exception as error:
            # A mistake shows at the first point. At a later one, the others are worth keeping.
            if not (self.entries or is_out_of_memory(error)):
                raise
            reason = f"Its inputs could not be made or checked. {failure_of(error)[1]}"
            run.entries = {x: Entry(stored(point), x, "invalid", reason) for x in run.entries}
        self.entries += [
            replace(x, bytes_per_second=moved / x.time, flops_per_second=computed / x.time)
            if x.time > 0
            else x
            for x in run.entries.values()
        ]
        self.points += 1
        self._warnings |= dict.fromkeys(run.warnings)
        if moved >= 0:
            self._peaks["peak_bytes_per_second"] = timer.peak_bandwidth()
        if computed >= 0:
            self._note_arithmetic(run.input_types)

    def _note_arithmetic(self, types: set[str]) -> None:
        """Narrow floats are likely to go through tensor cores, whose peak is not measured here."""
        precision = "float64" if types & {"float64", "complex128"} else "float32"
        reached = max((x.flops_per_second for x in self.entries if x.time > 0), default=0)
        is_known = types & {"float32", "float64", "complex64", "complex128"}
        is_mixed = self._peaks.setdefault("precision", precision) != precision
        peak = peak_above(self._setup.device.timer, precision, reached)
        had_none = self._peaks.get("peak_flops_per_second", 1) is None
        self._peaks["peak_flops_per_second"] = (
            None if is_mixed or had_none or not is_known else peak
        )

    def so_far(self) -> Benchmark:
        device, reference = self._setup.device, self._setup.reference
        warnings = [*self._warnings, *sampling.condition_warnings(self._conditions)]
        if reference is None:
            warnings.append(remark("With no reference=, answers were only checked to agree."))
        timed = [each for each in self.entries if each.method]
        traced = dict.fromkeys(each.implementation for each in timed if each.method == TRACED)
        if traced and any(each.method != TRACED for each in timed):
            warnings.append(
                remark(
                    f"{listed(traced)} had to be traced, which leaves out the gaps between kernels "
                    "and can add a few percent to a kernel of many blocks."
                )
            )
        return Benchmark(
            tuple(self.entries),
            None if reference is None else setting(reference),
            device.description,
            device.emulated,
            None if device.emulated else self._setup.cache,
            tuple(warnings),
            **self._peaks,
            ended_early=True,
        )


def _check_functions(implementations: Any, reference: Any) -> None:
    example = 'a dict of functions by name, such as {"mine": f, "torch": g}'
    if not (isinstance(implementations, Mapping) and implementations):
        raise ArgumentTypeError(
            f"implementations must be {example}, but got {brief(implementations)}."
        )
    for name, function in implementations.items():
        if not (name and isinstance(name, str) and callable(function)):
            raise ArgumentTypeError(
                f"implementations must be {example}, but it has {brief(name)}: {brief(function)}."
            )
    if isinstance(reference, str) and reference not in implementations:
        raise UnknownNameError(
            f"reference is {reference!r}, but the implementations are {listed(implementations)}."
            f"{suggestion(reference, implementations)}"
        )
    if not (reference is None or isinstance(reference, str) or callable(reference)):
        raise ArgumentTypeError(
            f"reference must be an implementation's name or a function, but got {brief(reference)}."
        )


def _amount(name: str, given: Amount, point: Point) -> float:
    if given is None:
        return math.nan
    if callable(given):
        require_keywords(name, given, point)
    amount = given(**point) if callable(given) else given
    if not (isinstance(amount, Real) and 0 <= float(amount) < math.inf):
        where = f" at {point_label(point)}" if point else ""
        raise ArgumentValueError(
            f"{name} must be a number from 0 up, but is {brief(amount)}{where}."
        )
    return float(amount)
