"""Gives `tl.dot` in Triton's interpreter the precision that it has on an sm_90 GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from triton.runtime import interpreter

from workbench.interop.patches import patched
from workbench.interop.triton.narrow_floats import Array, from_bfloat, numbers_of, to_bfloat
from workbench.support.numbers import round_up

_PRECISIONS = ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6")
_TF32_BITS = np.uint32(0xFFFFE000)
# `wgmma` sums this many float8 products at once, and keeps this many bits after the point.
_FLOAT8_DEPTH, _FLOAT8_BITS = 32, 13
# `mma` and `wgmma` round a float16 total after this many float16 products.
_HALF_DEPTH = 16


def _tf32(numbers: Array) -> Array:
    """Tensor cores ignore a float32's last 13 bits."""
    return (numbers.view(np.uint32) & _TF32_BITS).view(np.float32)


def _nearest_tf32(numbers: Array) -> Array:
    rounded = _tf32((numbers.view(np.uint32) + np.uint32(0x1000)).view(np.float32))
    return np.where(np.isfinite(numbers), rounded, _tf32(numbers))


def _parts(numbers: Array, precision: str) -> list[Array]:
    """Split each number into narrow ones that nearly add up to it, the largest first."""
    if precision == "TF32x3":
        high = _nearest_tf32(numbers)
        return [high, _tf32(numbers - high)]
    parts = []
    for _ in range(2 if precision == "BF16x3" else 3):
        parts.append(from_bfloat(to_bfloat(numbers)))
        numbers = numbers - parts[-1]
    return parts


def _float32_product(a: Array, b: Array, precision: str) -> Any:
    if precision == "IEEE":
        return a @ b
    if precision == "TF32":
        return _tf32(a) @ _tf32(b)
    left, right = _parts(a, precision), _parts(b, precision)
    small = sum(
        x @ y for i, x in enumerate(left) for j, y in enumerate(right) if 0 < i + j < len(left)
    )
    # The rest of an infinity is NaN.
    return np.where(np.isnan(small), 0, small) + left[0] @ right[0]


def _exponents(numbers: Array, bias: int) -> Array:
    """A subnormal has the least exponent of its type, and a zero has none."""
    return np.where(numbers == 0, -500, np.maximum(np.frexp(numbers)[1] - 1, 1 - bias))


def _cut(numbers: Array, exponents: Array) -> Array:
    unit = np.ldexp(1.0, np.maximum(exponents, -200) - _FLOAT8_BITS)
    return np.asarray(np.trunc(numbers / unit) * unit)


def _wgmma_float8(a: Array, b: Array, total: Array, biases: list[int]) -> Array:
    """Each term is cut where the largest term's bits end, and so is the sum."""
    left, right, own = _exponents(a, biases[0]), _exponents(b, biases[1]), np.finfo(total.dtype)
    for start in range(0, len(b), _FLOAT8_DEPTH):
        step = slice(start, start + _FLOAT8_DEPTH)
        largest = (left[:, step, None] + right[step]).max(1)
        largest = np.maximum(largest, _exponents(total, own.maxexp - 1))
        exact = _cut(a[:, step, None] * b[step], largest[:, None]).sum(1) + _cut(total, largest)
        if total.dtype == np.float32:
            exact = _cut(exact, np.frexp(exact)[1] - 1)
        total = exact.astype(total.dtype)
    return total


def _fits_wgmma(a: Array, b: Array, total: Array, imprecise: int) -> bool:
    """Otherwise Triton widens float8 to float16."""
    fits = a.ndim == 2 and len(a) % 64 == 0 and b.shape[1] % 8 == 0
    return fits and (imprecise >= _FLOAT8_DEPTH or total.dtype == np.float16)


def _dot(wgmma: bool, left: Any, right: Any, start: Any, precision: Any, imprecise: int) -> Any:
    a, b, total, kind = numbers_of(left), numbers_of(right), start.data, left.dtype.scalar
    depth = a.shape[-1]
    if kind.is_fp32():
        total = total + _float32_product(a, b, precision.name)
    elif kind.is_fp8() and wgmma and _fits_wgmma(a, b, total, imprecise):
        biases = [each.dtype.scalar.exponent_bias for each in (left, right)]
        if imprecise > depth or total.dtype == np.float16:
            total = _wgmma_float8(a, b, total, biases)
        else:
            length = round_up(imprecise, _FLOAT8_DEPTH)
            for at in range(0, depth, length):
                step = slice(at, at + length)
                total = total + _wgmma_float8(a[:, step], b[step], np.zeros_like(total), biases)
    elif total.dtype == np.float16:
        order: Array = np.arange(depth)
        if kind.is_fp8():
            # Of each four neighbours, a lane gives two to one instruction and two to the next.
            order = order.reshape(-1, 8, 2, 2).swapaxes(1, 2)
        for inner in order.reshape(-1, _HALF_DEPTH):
            product = np.matmul(a[..., inner], b[..., inner, :], dtype=np.float64)
            total = (total + product).astype(np.float16)
    else:
        total = total + np.matmul(a, b, dtype=total.dtype)
    return interpreter.TensorHandle(total, start.dtype.scalar)


@contextmanager
def computed(builder: Any, wgmma: bool) -> Iterator[None]:
    """`wgmma` is whether the compiled kernel multiplies any float8 with that instruction."""
    options = replace(
        builder.options,
        allowed_dot_input_precisions=_PRECISIONS,
        max_num_imprecise_acc_default=2**30,
    )
    with ExitStack() as stack:
        stack.enter_context(patched(builder, "options", options))
        stack.enter_context(patched(builder, "create_dot", partial(_dot, wgmma)))
        yield
