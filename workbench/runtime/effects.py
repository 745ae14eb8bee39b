"""Which of a config's settings a launch makes no use of."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from workbench.kernels.build import Build
from workbench.model.config import FIELDS, Config
from workbench.runtime.geometry import DEFAULT_BLOCK, Geometry


def ineffective(
    build: Build, config: Config, derived: Mapping[str, Any], geometry: Geometry
) -> dict[str, str]:
    """Return the reason for each setting that has no effect. `derived` ones come first."""
    used = build.consumed | geometry.used | {"pre_hook"}
    reasons = {
        "num_warps": "block_dim is given, and comes first",
        "num_ctas": "cluster_dim is given, and comes first",
        "num_stages": "the source does not use the macro NUM_STAGES",
    }
    found = {}
    for name, value in config.settings().items():
        if name in build.ignored:
            found[name] = build.ignored[name]
        elif derived.get(name, value) != value:
            found[name] = f"the launch's own sizes, or a heuristic, make it {derived[name]!r}"
        # What a hook reads is not known until it runs.
        elif name not in used and (name in FIELDS or not config.pre_hook):
            unused = "neither the source nor a function of meta uses that name"
            if name.lower() in ("block", "blockdim", "threads", "block_size"):
                unused += ", and the block is set by block_dim"
            found[name] = reasons.get(name, unused)
    if not build.shaping and _misreads_warps(config, geometry):
        found["num_warps"] = (
            f"a function of meta reads its default of {config.num_warps}, but the block has "
            f"{DEFAULT_BLOCK} threads. Set it in the config"
        )
    return found


def _misreads_warps(config: Config, geometry: Geometry) -> bool:
    if "num_warps" not in geometry.used or "num_warps" in config.settings():
        return False
    # A function that takes all of meta, as with **meta, need not look at it.
    took_all = geometry.used >= config.all_kwargs().keys()
    return geometry.block_dim == (DEFAULT_BLOCK,) and not took_all
