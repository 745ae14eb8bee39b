"""`wb.tune_over`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError, warn
from workbench.formats.paths import accessing, user_path
from workbench.model import live_objects
from workbench.model.launch.config import Config
from workbench.model.results.dispatch import Dispatch
from workbench.model.results.points import Point, point_label, points_of, require_keywords, stored
from workbench.runtime.launch.launch import Launch
from workbench.support.numbers import whole_number
from workbench.support.text import count, suggestion
from workbench.tuning.dispatch.builder import DispatchBuilder
from workbench.tuning.dispatch.time_table import TimeTable
from workbench.tuning.options import TuneOptions
from workbench.tuning.search.config_source import listed
from workbench.tuning.search.space import Space
from workbench.tuning.sweep.progress import counting_bar

MAX_SIZES = 256
_OPTIONS = [x.name for x in fields(TuneOptions) if x.name not in ("zeroed", "metrics", "objective")]


def tune_over(
    record: Callable[..., Launch],
    configs: Space | Iterable[Config] | None,
    over: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    max_configs: int = 5,
    **options: Any,
) -> Dispatch:
    """Tune at several problem sizes, and find a few configs and a rule that cover all between.

    `over` is a dict of axes, or a list of dicts for chosen points. `record` takes a point's values
    as keywords, and returns a launch. It is also called with other sizes in that range, odd ones
    too, at which the rule is checked. It may raise for a size that it does not take.

    The other keywords are `wb.tune`'s. But `expected` is a function of the axes, and `save` is a
    folder, from which the same call resumes. With `budget`, each size's search starts from the
    nearest ones' results. An interrupt returns the sweeps so far, with no rule.

        d = wb.tune_over(lambda n: record_softmax(n), space, over={"n": [256, 1024, 4096]})
        d.config(n=3000), d.worst_slowdown
        wb.save(d, "softmax.py")
    """
    for name in options.keys() - _OPTIONS:
        raise ArgumentTypeError(f"wb.tune_over takes no {name}=.{suggestion(name, _OPTIONS)}")
    points, most = points_of(over), whole_number("max_configs", max_configs, least=1)
    if len(points) > MAX_SIZES:
        raise ArgumentValueError(
            f"wb.tune_over takes at most {MAX_SIZES} points, but got {len(points):,}. Its rule "
            "covers the sizes between them."
        )
    require_keywords("record", record, points[0])
    if (expected := options.pop("expected", None)) is not None:
        require_keywords("expected", expected, points[0])
    checked = TuneOptions(**options)
    if checked.save is not None:
        with accessing("write", folder := user_path(checked.save)):
            folder.mkdir(parents=True, exist_ok=True)
        checked = replace(checked, save=folder)
    kept: Any = listed(configs, Config()) if isinstance(configs, Iterator) else configs
    table = TimeTable(record, kept, replace(checked, progress=False), expected)
    with (
        closing(table.reuse),
        counting_bar("Tuning over sizes", None, checked.progress, "size") as advance,
    ):
        builder = DispatchBuilder(table, points, most, advance)
        try:
            result = builder.build()
        except KeyboardInterrupt:
            result = builder.so_far()
            warn(
                note := f"Interrupted after {len(result.sweeps):,} of {count(len(points), 'size')}."
            )
            result = replace(result, warnings=(*result.warnings, note), ended_early=True)
    usual = {name: value for name, value in points[0].items() if name not in result.varied_axes}
    return live_objects.note(
        replace(result, check_at=partial(_checked_at, table, result.configs, usual))
    )


def _checked_at(
    table: TimeTable, choices: tuple[Config, ...], usual: Point, point: Point
) -> Config:
    """`usual` has the axes of one value as they were given, and not only by name."""
    names = stored(usual)
    point = {
        x: usual[x] if x in names and names[x] == value else value for x, value in point.items()
    }
    with closing(table.reuse):
        table.fill(size := table.add(point, "edge"), choices)
    if right := [each for each in size.ranking if each in choices]:
        return table.applied(right[0], size)
    cause = size.failure or size.trials[choices[0]].reason
    raise ArgumentValueError(f"None of the configs is right at {point_label(point)}. {cause}")
