"""The private names of torch.compile's backend, which launches Triton kernels itself."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from workbench.interop.versions import lacking

_RUNTIME = "torch._inductor.runtime.triton_heuristics"


class InductorCall(NamedTuple):
    """`settings` are the constexprs and Triton's options. `grid` is a function of all of them."""

    jit_function: Any
    values: list[Any]
    settings: dict[str, Any]
    grid: Callable[[Mapping[str, Any]], tuple[int, ...]]


def call_under_way() -> Callable[[], InductorCall] | None:
    """If this thread is in such a launch, return a function that describes it afterwards."""
    kind, frame = getattr(sys.modules.get(_RUNTIME), "CachingAutotuner", ()), inspect.currentframe()
    while kind and frame:
        if frame.f_code.co_name == "run" and isinstance(tuner := frame.f_locals.get("self"), kind):
            args, launchers = frame.f_locals.get("args", ()), list(getattr(tuner, "launchers", ()))
            # With several, it is still timing them.
            return partial(_described, tuner, launchers[0], args) if len(launchers) == 1 else None
        frame = frame.f_back
    return None


def _described(tuner: Any, launcher: Any, args: tuple[Any, ...]) -> InductorCall:
    try:
        # A kernel that was compiled in another process comes back without its function.
        jit = tuner.fn if tuner.fn.fn else tuner._reload_kernel().fn
        config, grid_of = launcher.config, sys.modules[_RUNTIME].GridExpr.from_meta
        triton_meta, inductor_meta = tuner.triton_meta, tuner.inductor_meta
        constants, chosen = triton_meta["constants"], dict(config.kwargs)
    except (AttributeError, KeyError) as error:
        raise lacking("torch", "The source of torch.compile's kernels", str(error)) from None
    names = [each.name for each in jit.params if not each.is_constexpr]
    constexprs = [each.name for each in jit.params if each.is_constexpr]
    settings = {
        name: (constants | chosen)[name] for name in constexprs if name in constants | chosen
    }
    settings |= {"num_warps": config.num_warps, "num_stages": config.num_stages}
    if "device_assert" in jit.src:
        settings |= {"debug": True, "sanitize_overflow": False}
    if not triton_meta.get("enable_fp_fusion", True):
        settings["enable_fp_fusion"] = False
    if triton_meta.get("launch_cooperative_grid"):
        settings["launch_cooperative_grid"] = True
    extra = dict(
        zip(inductor_meta.get("extra_launcher_args", ()), args[len(names) :], strict=False)
    )
    sizes = [name for name, value in zip(names, args, strict=False) if isinstance(value, int)]

    def grid(meta: Mapping[str, Any]) -> tuple[int, ...]:
        blocks = {name: meta[name] if name in constexprs else chosen[name] for name in chosen}
        scope = extra | {name: meta[name] for name in sizes}
        return tuple(grid_of(inductor_meta, blocks).eval_slow(scope))

    return InductorCall(jit, list(args[: len(names)]), settings, grid)
