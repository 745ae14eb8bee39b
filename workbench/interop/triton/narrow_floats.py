"""Gives Triton's interpreter a GPU's casts, and arithmetic on bfloat16.

The interpreter keeps float8 and bfloat16 as integers. Left alone, it computes on those, and its
casts lose subnormals, infinities and NaNs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from workbench.interop.patches import patched
from workbench.model.launch.types import bfloat16_dtype

Array = np.ndarray[Any, Any]

_ARITHMETIC = ("binary_op", "unary_op", "ternary_op")
_UNPACK = "_mxfp_value_handle_to_float32"
# How many of a float8's 128 magnitudes are finite.
_FINITE = {"fp8e5": 0x7C, "fp8e4nv": 0x7F, "fp8e4b15": 0x80}


@cache
def _float8_values(name: str, special: bool = True) -> Array:
    """Return the value of each bit pattern. Unless `special`, all are read as finite."""
    kind = tl.dtype(name)
    width = kind.fp_mantissa_width
    exponents, fractions = np.divmod(np.arange(128), 1 << width)
    scales = 2.0 ** (np.maximum(exponents, 1) - kind.exponent_bias - width)
    sizes = (fractions + (exponents > 0) * (1 << width)) * scales
    if special:
        sizes[_FINITE[name] :] = np.where(fractions, np.nan, np.inf)[_FINITE[name] :]
    return np.concatenate([sizes, -sizes]).astype(np.float32)


def numbers_of(value: Any) -> Array:
    """Return a tensor's values in a type that NumPy computes on."""
    kind, data = value.dtype.scalar, np.asarray(value.data)
    # A comparison's result keeps its operands' type.
    if data.dtype == np.bool_:
        return data
    if kind.is_fp8():
        return np.asarray(_float8_values(kind.name)[data])
    return from_bfloat(data) if kind.is_bf16() else data


def _toward_zero(numbers: Array, dtype: Any) -> Array:
    nearest = numbers.astype(dtype)
    return np.where(abs(nearest) > abs(numbers), np.nextafter(nearest, dtype(0)), nearest)


def from_bfloat(bits: Array) -> Array:
    return np.asarray(bits.view(bfloat16_dtype()), np.float32)


def to_bfloat(numbers: Array) -> Array:
    """Return the bits of the nearest bfloat16, with a GPU's NaN."""
    with np.errstate(invalid="ignore"):
        bits = np.asarray(numbers, np.float32).astype(bfloat16_dtype()).view(np.uint16)
    return np.asarray(np.where(np.isnan(numbers), 0x7FFF, bits), np.uint16)


def _nearest_bfloat(numbers: Array) -> Array:
    if numbers.dtype.itemsize <= 2 or numbers.dtype == np.float32:
        return to_bfloat(numbers.astype(np.float32))
    # To round only once, each step on the way makes an inexact number odd, and so never a tie.
    if numbers.dtype.kind != "f":
        shorter = numbers >> 12 << 12 | (numbers & 0xFFF != 0).astype(numbers.dtype) << 11
        numbers = np.where(abs(numbers.astype(float)) < 2**53, numbers, shorter).astype(float)
    short = _toward_zero(numbers, np.float32)
    odd = short.view(np.uint32) | (short != numbers)
    return to_bfloat(odd.view(np.float32))


def _nearest_float8(numbers: Array, name: str) -> Array:
    """A tie goes to the even one, and what is too large to the largest finite one."""
    values, sizes = _float8_values(name)[: _FINITE[name]], np.abs(numbers)
    middles = (values[:-1] + values[1:]) / 2
    low, high = (middles.searchsorted(sizes), middles.searchsorted(sizes, "right"))
    codes = np.where(low % 2, high, low) | np.signbit(numbers) << 7
    return np.where(np.isnan(numbers), 0x7F, codes).astype(np.uint8)


def _float8_from_half(numbers: Array, name: str) -> Array:
    """Triton makes these from a float16's bits: a float8e4b15, and a float8e5 toward zero."""
    halves = _toward_zero(numbers, np.float16)
    bits = np.where(np.isnan(halves) & (numbers.dtype != np.float16), 0x7FFF, halves.view("u2"))
    if name == "fp8e5":
        return np.asarray(bits >> 8, np.uint8)
    sizes = np.minimum(bits & 0x7FFF, 0x3F00)
    return np.asarray((sizes + 0x40) >> 7 | bits >> 15 << 7, np.uint8)


def _integers(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """A GPU saturates. It has no cast to 8 bits, and so takes the low byte of 16."""
    limits = np.iinfo(f"{dtype.kind}{max(dtype.itemsize, 2)}")
    wide = numbers.astype(np.float64)
    integers = np.maximum(wide, limits.min).astype(limits.dtype)
    integers = np.where(wide >= limits.max, limits.dtype.type(limits.max), integers)
    top_bit = np.array(1 << limits.bits - 1).astype(limits.dtype)
    for_nan = top_bit if 8 in (dtype.itemsize, numbers.itemsize) else 0
    return np.where(np.isnan(wide), for_nan, integers).astype(dtype)


def cast(value: Any, target: Any, rounding: Any = None) -> Any:
    kind, numbers = target.scalar, numbers_of(value)
    dtype, toward_zero = interpreter._get_np_dtype(kind), "RTZ" in str(rounding)
    if kind.is_fp8e4b15() or (kind.is_fp8() and toward_zero):
        data = _float8_from_half(numbers, kind.name)
    elif kind.is_fp8():
        data = _nearest_float8(numbers, kind.name)
    elif kind.is_bf16() and toward_zero:
        data = np.where(np.isnan(numbers), 0x7FFF, numbers.view(np.uint32) >> 16).astype(dtype)
    elif kind.is_bf16() and value.dtype.scalar.is_fp8e5():
        # Triton moves the bits and multiplies, which makes infinity and NaN finite.
        data = to_bfloat(_float8_values("fp8e5", special=False)[value.data])
    elif kind.is_bf16():
        data = _nearest_bfloat(numbers)
    elif toward_zero:
        data = _toward_zero(numbers, dtype.type)
    elif numbers.dtype.kind == "f" and dtype.kind in "iu":
        data = _integers(numbers, dtype)
    else:
        data = numbers.astype(dtype)
    return interpreter.TensorHandle(data, kind)


def _is_bfloat(value: Any) -> bool:
    return (
        isinstance(value, interpreter.TensorHandle)
        and value.dtype.scalar.is_bf16()
        and value.data.dtype != np.bool_
    )


def _compute(operation: Callable[..., Any], *args: Any) -> Any:
    if not any(map(_is_bfloat, args)):
        return operation(*args)
    result = operation(*(cast(each, tl.float32) if _is_bfloat(each) else each for each in args))
    return result if result.data.dtype == np.bool_ else cast(result, tl.bfloat16)


def _fused(fma: Callable[..., Any], *operands: Any) -> Any:
    kind = operands[-1].dtype.scalar
    if kind.primitive_bitwidth > 16:
        return fma(*operands)
    return cast(fma(*(cast(each, tl.float64) for each in operands)), kind)


def _unscaled(unpack: Callable[..., Any], value: Any) -> Any:
    """Read an operand of `tl.dot_scaled`. Those that are integers hold two 4-bit floats."""
    return cast(value, tl.float32).data if value.dtype.is_floating() else unpack(value)


def _padded(load: Callable[..., Any], descriptor: Any, indices: Any, *args: Any, **kw: Any) -> Any:
    """The interpreter's NaN becomes 0 among a bfloat16's bits."""
    block = load(descriptor, indices, *args, **kw)
    if _is_bfloat(block) and descriptor.padding.name == "PAD_NAN":
        inside = descriptor.materialize_pointers(indices)[1].data
        block.data = np.where(inside, block.data, np.uint16(0x7FFF))
    return block


def _refusing(apply: Callable[..., Any]) -> Callable[..., Any]:
    def checked(reduction: Any, given: Any) -> Any:
        if any(
            _is_bfloat(each.handle) for each in (given if isinstance(given, tuple) else [given])
        ):
            raise NotImplementedError("it cannot reduce or scan bfloat16. Use .to(tl.float32)")
        return apply(reduction, given)

    return checked


@contextmanager
def computed(builder: Any) -> Iterator[None]:
    changes: dict[str, Callable[..., Any]] = {
        **{name: partial(_compute, getattr(builder, name)) for name in _ARITHMETIC},
        "create_fma": partial(_fused, builder.create_fma),
        "create_descriptor_load": partial(_padded, builder.create_descriptor_load),
        "cast_impl": cast,
        "create_fp_to_fp": cast,
        # Older versions of the interpreter let a NaN win.
        "create_minnumf": lambda a, b: builder.binary_op(a, b, np.fmin),
        "create_maxnumf": lambda a, b: builder.binary_op(a, b, np.fmax),
        "get_bf16": lambda number: cast(builder.get_fp32(number), tl.bfloat16),
    }
    reductions = interpreter.ReduceScanOpInterface
    with ExitStack() as stack:
        for name, change in changes.items():
            stack.enter_context(patched(builder, name, change))
        stack.enter_context(patched(reductions, "apply", _refusing(reductions.apply)))
        # Older versions of the interpreter have no `tl.dot_scaled`.
        if unpack := getattr(interpreter, _UNPACK, None):
            stack.enter_context(patched(interpreter, _UNPACK, partial(_unscaled, unpack)))
        yield
