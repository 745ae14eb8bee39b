"""The metrics that one chip has, and the plan for collecting some of them. It needs no GPU."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from workbench.devices.cuda.profiling.cupti import Cupti, texts_at
from workbench.errors import UnknownNameError
from workbench.support.text import suggestion

_COUNTER, _RATIO, _THROUGHPUT = range(3)
# What a name with no suffix stands for, as in Nsight Compute.
_USUAL_SUFFIXES = {
    _COUNTER: (".avg", ".max", ".min", ".sum"),
    _RATIO: (".pct", ".ratio"),
    _THROUGHPUT: (".avg.pct_of_peak_sustained_elapsed",),
}


def _base_name(name: str) -> str:
    """Drop the suffix. A group's name may come before the unit's, with dots of its own."""
    unit, underscores, rest = name.rpartition("__")
    return unit + underscores + rest.partition(".")[0]


class MetricCatalog:
    """`availability` tells which counters this process may use. With 0, it may use all."""

    def __init__(self, cupti: Cupti, chip: str, availability: Any = 0) -> None:
        self._cupti, self._chip, self._availability = cupti, chip, availability
        self._host, self._kinds = self._new_host(self), dict[str, int]()
        for kind in _USUAL_SUFFIXES:
            found = cupti.call(
                "ProfilerHostGetBaseMetrics", pHostObject=self._host, metricType=kind
            )
            self._kinds |= dict.fromkeys(texts_at(found.ppMetricNames, found.numMetrics), kind)

    def _new_host(self, owner: object) -> int:
        described = {"pChipName": self._chip, "pCounterAvailabilityImage": self._availability}
        host = int(self._cupti.call("ProfilerHostInitialize", **described).pHostObject)
        free = partial(self._cupti.call, "ProfilerHostDeinitialize", pHostObject=host)
        weakref.finalize(owner, free).atexit = False
        return host

    def present(self, names: Iterable[str]) -> list[str]:
        """Leave out those that this chip lacks."""
        return [name for name in names if _base_name(name) in self._kinds]

    def full_names(self, name: str) -> list[str]:
        """Return the metrics that a user's name stands for, or raise `UnknownNameError`."""
        base = _base_name(name)
        suffix = name.removeprefix(base)
        if base not in self._kinds:
            raise UnknownNameError(
                f"This GPU ({self._chip}) has no metric {name!r}.{suggestion(base, self._kinds)} "
                "ncu --query-metrics lists them."
            )
        kind = self._kinds[base]
        usual = [base + each for each in _USUAL_SUFFIXES[kind]]
        if not suffix:
            return usual
        # CUPTI 12.8 lists a metric's suffixes only when it is asked by a name that has one.
        asked = {"pHostObject": self._host, "metricType": kind, "pMetricName": usual[0]}
        found = self._cupti.call("ProfilerHostGetSubMetrics", **asked)
        suffixes = texts_at(found.ppSubMetrics, found.numOfSubmetrics)
        if suffix not in suffixes:
            close = suggestion(suffix, suffixes)
            raise UnknownNameError(
                f"The metric '{base}' has no suffix {suffix!r}."
                f"{close or ' Try ' + _USUAL_SUFFIXES[kind][-1] + '.'}"
            )
        return [name]

    def plan(self, names: Sequence[str]) -> CollectionPlan:
        plan = CollectionPlan(self._cupti, names)
        plan.schedule(self._new_host(plan))
        return plan


class CollectionPlan:
    """Some metrics' counters, shared out over `passes`. CUPTI calls this `image` a config."""

    def __init__(self, cupti: Cupti, names: Sequence[str]) -> None:
        self._cupti, self.names = cupti, tuple(names)
        self.name_array = (ctypes.c_char_p * len(names))(*(each.encode() for each in names))

    def schedule(self, host: int) -> None:
        call, self._host = self._cupti.call, host
        self._metrics = {"ppMetricNames": self.name_array, "numMetrics": len(self.names)}
        call("ProfilerHostConfigAddMetrics", pHostObject=host, **self._metrics)
        size = call("ProfilerHostGetConfigImageSize", pHostObject=host).configImageSize
        self.image = (ctypes.c_uint8 * size)()
        config = {"configImageSize": size, "pConfigImage": self.image}
        call("ProfilerHostGetConfigImage", pHostObject=host, **config)
        self.passes: int = call("ProfilerHostGetNumOfPasses", **config).numOfPasses

    def evaluate(self, data: Any, position: int) -> dict[str, float]:
        """Return one kernel's values. CUPTI gives NaN for one that it did not collect."""
        values = (ctypes.c_double * len(self.names))()
        self._cupti.call(
            "ProfilerHostEvaluateToGpuValues",
            pHostObject=self._host,
            pCounterDataImage=data,
            counterDataImageSize=len(data),
            rangeIndex=position,
            pMetricValues=values,
            **self._metrics,
        )
        pairs = zip(self.names, values, strict=True)
        return {name: value for name, value in pairs if abs(value) < float("inf")}
