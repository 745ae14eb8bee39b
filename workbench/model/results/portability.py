"""What each device's best config costs on the others."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.model.display import Tabular
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Trial


@dataclass(frozen=True, repr=False)
class Portability(Tabular):
    """How each sweep's best config performs in the other sweeps.

    `slowdowns[i][j]` is the time of `winners[i]` in sweep j, divided by that sweep's best.
    It is NaN where the config failed or was not tried. Of the configs that ran in every sweep,
    `compromise` is the one whose worst slowdown is least, or None.
    """

    names: tuple[str, ...]
    winners: tuple[Config | None, ...]
    slowdowns: tuple[tuple[float, ...], ...]
    compromise: Config | None
    compromise_slowdowns: tuple[float, ...]
    varied_settings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Portability across {', '.join(self.names)}>"


def portability(
    names: Sequence[str], tables: Sequence[Mapping[Any, Trial]], varied: Sequence[str]
) -> Portability:
    """Each table has one sweep's trials, by keys that are equal for one config."""
    times = [{k: t.time for k, t in table.items() if t.time > 0} for table in tables]
    winners = [min(each, key=each.__getitem__, default=None) for each in times]
    bests = [each.get(key, math.nan) for each, key in zip(times, winners, strict=True)]

    def slowdowns(key: Hashable) -> tuple[float, ...]:
        return tuple(
            each.get(key, math.nan) / best for each, best in zip(times, bests, strict=True)
        )

    everywhere = {key: slowdowns(key) for key in times[0] if all(key in each for each in times)}
    chosen = min(
        everywhere, key=lambda k: (max(everywhere[k]), math.prod(everywhere[k])), default=None
    )
    return Portability(
        tuple(names),
        tuple(None if k is None else t[k].config for t, k in zip(tables, winners, strict=True)),
        tuple(map(slowdowns, winners)),
        None if chosen is None else tables[0][chosen].config,
        slowdowns(chosen),
        tuple(varied),
    )
