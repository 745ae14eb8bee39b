"""How an autotuned kernel uses a `Dispatch`: its rule where that holds, and else its configs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.errors import ArgumentValueError
from workbench.model.launch.config import Config, Meta, config_of
from workbench.model.results.dispatch import Dispatch
from workbench.model.results.points import stored
from workbench.tuning.autotune.call import UnconfiguredCall
from workbench.tuning.autotune.tuning_key import KeyPart, key_parts


class DispatchRule:
    """`key` is `wb.autotune`'s. A dict says how to find each axis, by an argument or a function."""

    def __init__(self, dispatch: Dispatch, key: Any) -> None:
        if not dispatch.rule:
            raise ArgumentValueError(f"This dispatch has no configs. {dispatch.verdict}")
        self._dispatch, self._axes = dispatch, dict[str, KeyPart]()
        if isinstance(key, Mapping):
            self._axes = dict(zip(key, key_parts(list(key.values())), strict=True))
            dispatch.point_of(dict.fromkeys((*dispatch.sources, *key)))
            key = None
        if lacking := [
            x for x in dispatch.varied_axes if x not in {*self._axes, *dispatch.sources}
        ]:
            raise ArgumentValueError(
                f"No argument gives the axis {lacking[0]!r}. Say how to find it, as in "
                f"key={{{lacking[0]!r}: lambda meta: ...}}."
            )
        integers = dict.fromkeys(name for case in dispatch.rule for name in case.integers)
        sources = (argument for argument, _ in dispatch.sources.values())
        parts = [*(integers if key is None else key_parts(key)), *sources, *self._axes.values()]
        self.key: tuple[KeyPart, ...] = tuple(dict.fromkeys(parts))

    @property
    def configs(self) -> list[Config]:
        return list(self._dispatch.configs)

    def with_base(self, call: UnconfiguredCall) -> UnconfiguredCall:
        """Add the settings that all the tuned launches had themselves."""
        first, *others = (case.base.settings() for case in self._dispatch.rule)
        shared = {x: v for x, v in first.items() if all(each.get(x) == v for each in others)}
        return replace(call, base=config_of(shared | call.base.settings()))

    def config_for(self, call: UnconfiguredCall, known: Meta) -> Config | None:
        """Return None if the configs are to be tuned for this call.

        That takes a reference, since they may all be wrong in the same way at another size.
        """
        dispatch, kernel = self._dispatch, call.definition
        if dispatch.fingerprint != kernel.fingerprint():
            return None
        sizes = {axis: int(known[name]) // k for axis, (name, k) in dispatch.sources.items()}
        sizes |= {axis: x(known) if callable(x) else known[x] for axis, x in self._axes.items()}
        case = dispatch.case_at(point := stored(dispatch.point_of(sizes)))
        if case is None and kernel.reference:
            return None
        config = dispatch.config(**sizes)
        integers = (case or dispatch.rule[0]).integers.items()
        checked = {
            x: each and each.at(point) for x, each in integers if x in self.key
        } | config.settings()
        others = [x for x in checked if known.get(x, checked[x]) != checked[x]]
        others += [x for x in call.base.settings() if x not in checked]
        if others and not kernel.reference:
            raise ArgumentValueError(
                f"Kernel '{kernel.name}': the dispatch was not checked with {others[0]} = "
                f"{known[others[0]]}. Make it an axis, or give the kernel a reference. For an "
                "argument that cannot matter, give a key= that leaves it out."
            )
        return None if others else config
