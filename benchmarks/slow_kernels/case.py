"""What a case is, and how its kernel and data are made."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import workbench as wb

M = 1 << 20
Record = Callable[[bool], wb.Launch]


class Case(NamedTuple):
    """`record(fixed)` gives its launch. `kinds` are its planted causes, the main one first.

    A healthy kernel has none. The lines at fault end in a comment that says "slow".
    """

    name: str
    kinds: tuple[str, ...]
    record: Record


def collector(cases: list[Case]) -> Callable[..., Callable[[Record], None]]:
    """Return a decorator, which takes the planted kinds and adds its function to `cases`."""
    return lambda *kinds: lambda record: cases.append(Case(record.__name__, kinds, record))


def random(*shape: int, dtype: str = "float32") -> Any:
    return wb.get_device().xp.random.default_rng(0).random(shape, "float32").astype(dtype)


def zeros(*shape: int, dtype: str = "float32") -> Any:
    return wb.get_device().xp.zeros(shape, dtype)


def cuda(name: str, fixed: bool, *inputs: Any, **options: Any) -> wb.Launch:
    source = Path(__file__).with_name(f"{name}.cu")
    kernel = wb.kernel(
        source, defines={"FIXED": 1} if fixed and "FIXED" in source.read_text() else {}
    )
    return wb.launch(kernel, inputs=list(inputs), record_cmd=True, **options)


def triton(name: str, grid: Any, *inputs: Any, **settings: Any) -> wb.Launch:
    from slow_kernels import in_triton

    return wb.kernel(getattr(in_triton, name))[grid](*inputs, record_cmd=True, **settings)


def multiprocessors() -> int:
    return wb.get_device().limits.multiprocessors or 132
