"""`wb.TensorMap`, and the rules that `cuTensorMapEncodeTiled` has for one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import prod
from numbers import Integral
from typing import Any, Self

from workbench.errors import ArgumentTypeError
from workbench.model.launch.buffer import Buffer
from workbench.model.launch.config import Meta
from workbench.model.launch.encoded_array import EncodedArray
from workbench.model.launch.setting_rules import SettingRules
from workbench.model.launch.types import Array, CType, Scalar, Struct
from workbench.support.numbers import ceil_div, round_up
from workbench.support.text import brief, count

Sizes = Sequence[int]

# The bytes of each, in the order of CUtensorMapDataType.
ELEMENT_TYPES = {
    "uint8": 1, "uint16": 2, "uint32": 4, "int32": 4, "uint64": 8, "int64": 8,
    "float16": 2, "float32": 4, "float64": 8, "bfloat16": 2,
    "float32_ftz": 4, "tfloat32": 4, "tfloat32_ftz": 4,
}  # fmt: skip
# Each in the order of the driver's enum.
SWIZZLES = (None, 32, 64, 128)
L2_PROMOTIONS = (None, 64, 128, 256)
FILLS = ("zero", "nan")

_ALIGNMENT, _MAX_RANK, _MAX_BOX, _MAX_STEP = 16, 5, 256, 8
# The most shared memory that a block has on any GPU.
_MAX_BOX_BYTES = 227 << 10
_MAX_EXTENT, _STRIDE_LIMIT = 1 << 32, 1 << 40


@dataclass(frozen=True, eq=False)
class TensorMap(EncodedArray):
    """The value for a `CUtensorMap` parameter, with which TMA copies tiles of an array.

    `box` is a tile's size in elements, in the array's own axis order. `swizzle` is None, or 32, 64
    or 128 bytes. `fill` is what a load gives outside the array: "zero" or "nan". `l2_promotion` is
    None, or 64, 128 or 256 bytes. `element_strides` takes every nth element along each axis.
    `element_type`, such as "tfloat32", and `layout`, a shape and its strides in elements, are the
    array's own unless they are given. Any setting may be a function of `meta`.

    A launch raises `InvalidLaunchError` with the rule that a map breaks.

        a_map = wb.TensorMap(a, box=lambda meta: (meta["BM"], 64), swizzle=128)
    """

    size = 128
    parameter_type = "CUtensorMap"
    writable = True

    box: Sizes | Callable[[Meta], Sizes]
    swizzle: int | Callable[[Meta], int | None] | None = None
    _: KW_ONLY
    fill: str = "zero"
    l2_promotion: int | Callable[[Meta], int | None] | None = 128
    element_strides: Sizes | None = None
    element_type: str | None = None
    layout: tuple[Sizes, Sizes] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout[0] if isinstance(self.layout, tuple) else self.array.shape)

    @classmethod
    def fits(cls, ctype: CType) -> bool:
        """Code that does without cuda.h declares 128 bytes of its own."""
        while isinstance(ctype, Struct) and len(ctype.members) == 1:
            ctype = ctype.members[0].type
        element = ctype.element if isinstance(ctype, Array) else None
        return ctype.size == cls.size and isinstance(element, Scalar) and "int" in element.kind

    def checked(self, what: str, buffer: Buffer) -> Self:
        return replace(self, **_Rules(what, self, buffer).settings())

    def summary(self) -> str:
        swizzle = f", swizzle {self.swizzle} B" if self.swizzle else ""
        return f"in boxes of {' × '.join(map(str, _as_tuple(self.box)))}{swizzle}"

    def __repr__(self) -> str:
        box = "a function" if callable(self.box) else self.box
        shape = getattr(self.array, "shape", None)
        return f"<TensorMap of an array of shape {shape}: box {box}, swizzle {self.swizzle}>"


def _as_tuple(sizes: Any) -> tuple[Any, ...]:
    return tuple(sizes) if hasattr(sizes, "__iter__") else (sizes,)


class _Rules(SettingRules):
    def __init__(self, what: str, given: TensorMap, buffer: Buffer) -> None:
        super().__init__(what, "TensorMap", given, buffer)
        self._size = buffer.dtype.itemsize

    def settings(self) -> dict[str, Any]:
        element_type, swizzle = self._element_type(), self.one_of("swizzle", SWIZZLES)
        fill = self.one_of("fill", FILLS)
        if fill == "nan" and "float" not in element_type:
            self.refuse(f'fill="nan" needs floats of 16 bits or more, not {self._buffer.dtype}.')
        shape, byte_strides = self._layout()
        if self._buffer.first % _ALIGNMENT:
            self.refuse(
                f"the array must start at a multiple of {_ALIGNMENT} bytes, but starts at "
                f"{self._buffer.first:#x}. Move the view's start, or pass a copy."
            )
        strides = self._strides(shape, byte_strides)
        box, steps = self._box(len(shape), swizzle), self._element_strides(len(shape))
        if (size := self._size * prod(map(ceil_div, box, steps))) > _MAX_BOX_BYTES:
            self.refuse(
                f"its box must fit in {_MAX_BOX_BYTES:,} bytes of shared memory, but {box} has "
                f"{size:,}."
            )
        return {
            "element_type": element_type,
            "layout": (shape, strides),
            "box": box,
            "element_strides": steps,
            "swizzle": swizzle,
            "fill": fill,
            "l2_promotion": self.one_of("l2_promotion", L2_PROMOTIONS),
        }

    def _integers(self, name: str, value: Any, rank: int | None) -> tuple[int, ...]:
        sizes = _as_tuple(value)
        if not all(isinstance(each, Integral) and not isinstance(each, bool) for each in sizes):
            raise ArgumentTypeError(
                f"{self._what} is a TensorMap, and {name} must be integers, but got {brief(value)}."
            )
        if rank not in (None, len(sizes)):
            self.refuse(f"{name} needs {count(rank or 0, 'size')}, one per axis, but got {value}.")
        return tuple(map(int, sizes))

    def _element_type(self) -> str:
        """TMA only moves the elements of a type that it lacks, so any of their size will do."""
        dtype = self._buffer.dtype
        if self._given.element_type is not None:
            name: str = self.one_of("element_type", list(ELEMENT_TYPES))
            if ELEMENT_TYPES[name] != self._size:
                self.refuse(f"element_type={name!r} is not of the size of its array's {dtype}.")
            return name
        if self._size not in (1, 2, 4, 8) or not dtype.isnative:
            self.refuse(f"its elements must have 1, 2, 4 or 8 bytes in native order, not {dtype}.")
        return dtype.name if dtype.name in ELEMENT_TYPES else f"uint{8 * self._size}"

    def _layout(self) -> tuple[tuple[int, ...], list[int]]:
        """Return the shape, and the strides in bytes."""
        given, shape, size = self._given.layout, self._buffer.shape, self._size
        if given is not None:
            if len(_as_tuple(given)) != 2:
                self.refuse(f"layout must be a shape and its strides, but got {brief(given)}.")
            shape = self._integers("layout", given[0], None)
            strides = [size * each for each in self._integers("layout", given[1], len(shape))]
        elif view := self._buffer.view:
            shape, strides = view.shape, list(view.strides)
        else:
            strides = [size * prod(shape[axis + 1 :]) for axis in range(len(shape))]
        if not 1 <= len(shape) <= _MAX_RANK:
            self.refuse(f"it can have 1 to {_MAX_RANK} axes, but its shape is {shape}.")
        if not all(1 <= each <= _MAX_EXTENT for each in shape):
            self.refuse(f"each axis can have 1 to 2**32 elements, but its shape is {shape}.")
        return shape, strides

    def _strides(self, shape: tuple[int, ...], strides: list[int]) -> tuple[int, ...]:
        size = self._size
        if strides[-1] != size and shape[-1] > 1:
            self.refuse(
                f"the last axis must be contiguous, but its stride is {strides[-1]:,} bytes. For a "
                "transposed view, map the array itself, and swap the axes in the kernel."
            )
        strides[-1] = size
        for axis in reversed(range(len(shape) - 1)):
            # The stride of an axis of one element is never used, but the driver checks it.
            if shape[axis] == 1 and (strides[axis] % _ALIGNMENT or strides[axis] < 0):
                strides[axis] = round_up(shape[axis + 1] * strides[axis + 1], _ALIGNMENT)
            if not 0 <= strides[axis] < _STRIDE_LIMIT:
                self.refuse(
                    f"the stride of axis {axis} must be from 0 to below 2**40 bytes, but is "
                    f"{strides[axis]:,}."
                )
            if strides[axis] % _ALIGNMENT:
                self.refuse(
                    f"the stride of axis {axis} must be a multiple of {_ALIGNMENT} bytes, but is "
                    f"{strides[axis]:,}. Pad the rows to a multiple of {_ALIGNMENT // size} "
                    "elements, and map a view without the padding."
                )
        reach = size + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if reach > (room := self._buffer.end - self._buffer.first):
            self.refuse(f"its shape {shape} spans {reach:,} bytes, but its array has {room:,}.")
        return tuple(each // size for each in strides)

    def _box(self, rank: int, swizzle: int | None) -> tuple[int, ...]:
        box = self._integers("box", self._given.box, rank)
        if not all(1 <= each <= _MAX_BOX for each in box):
            self.refuse(f"each side of its box can be 1 to {_MAX_BOX} elements, but got {box}.")
        row = f"{box} has rows of {box[-1] * self._size:,}"
        if box[-1] * self._size % _ALIGNMENT:
            self.refuse(f"a row of its box must be a multiple of {_ALIGNMENT} bytes, but {row}.")
        if swizzle and box[-1] * self._size > swizzle:
            self.refuse(
                f"with swizzle={swizzle} a row of its box can have at most {swizzle} bytes, but "
                f"{row}. Make the last side at most {swizzle // self._size}."
            )
        return box

    def _element_strides(self, rank: int) -> tuple[int, ...]:
        if self._given.element_strides is None:
            return (1,) * rank
        steps = self._integers("element_strides", self._given.element_strides, rank)
        if not all(1 <= each <= _MAX_STEP for each in steps):
            self.refuse(f"each of element_strides can be 1 to {_MAX_STEP}, but got {steps}.")
        if steps[-1] != 1:
            self.refuse(f"TMA cannot skip along the last axis, but element_strides is {steps}.")
        return steps
