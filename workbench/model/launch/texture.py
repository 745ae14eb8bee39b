"""`wb.Texture` and `wb.Surface`, and the rules that CUDA has for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import prod
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.errors import InvalidLaunchError
from workbench.model.launch.buffer import Buffer, Reference
from workbench.model.launch.encoded_array import EncodedArray
from workbench.model.launch.setting_rules import SettingRules
from workbench.model.launch.types import CType, Scalar
from workbench.support.text import brief, count

# Each in the order of the driver's enum.
ADDRESS_MODES = ("wrap", "clamp", "mirror", "border")
FILTERS = ("point", "linear")
TEXTURE_DTYPES = ("uint8", "uint16", "uint32", "int8", "int16", "int32", "float16", "float32")

# The most elements along x, y and z, the same from sm_75 on.
_LIMITS = {
    "linear": {1: (1 << 28,), 2: (131072, 65000)},
    "array": {1: (131072,), 2: (131072, 65536), 3: (16384, 16384, 16384)},
    "layered": {2: (32768, 2048), 3: (32768, 32768, 2048)},
}
_MAX_1D_SURFACE = 32768


class Layout(NamedTuple):
    """The array's shape, and its strides in items."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ImageArray(EncodedArray):
    """What textures and surfaces have in common. An element is all of its `channels`."""

    size = 8

    _: KW_ONLY
    channels: int = 1
    layered: bool = False
    layout: tuple[Sequence[int], Sequence[int]] | None = None

    @classmethod
    def fits(cls, ctype: CType) -> bool:
        """Both handles are 64-bit integers, so only their spelling tells one from the other."""
        other = {"cudaTextureObject_t", "cudaSurfaceObject_t"} - {cls.parameter_type}
        is_handle = isinstance(ctype, Scalar) and (ctype.kind, ctype.size) == ("uint", cls.size)
        return is_handle and not ctype.name.endswith(tuple(other))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.layout[0] if self.layout else self.array.shape)

    @property
    def extents(self) -> tuple[int, ...]:
        """The elements along each axis, x first. Layers come last."""
        return self.shape[: -1 if self.channels > 1 else None][::-1]

    @property
    def pitches(self) -> tuple[int, ...]:
        """Once it is checked, the items from one element, row and plane to the next."""
        assert self.layout
        return tuple(self.layout[1][: len(self.extents)][::-1])

    @property
    def geometry(self) -> str:
        """As the names of CUDA's functions have it, such as "2D" or "1DLayered"."""
        return f"{len(self.extents) - self.layered}D{'Layered' if self.layered else ''}"

    def __repr__(self) -> str:
        shape = getattr(self.array, "shape", None)
        return f"<{type(self).__name__} of an array of shape {shape}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Texture(ImageArray):
    """The value for a `cudaTextureObject_t` parameter. A kernel sees the array as it is at launch.

    The array's last axis is x. With `channels` of 2 or 4, one more axis of that length follows it,
    as for `float4`. If `layered`, the first axis is the layers.

    `filter` is "point" or "linear". `address` is "clamp", "border", "wrap" or "mirror", or one of
    those for each axis in the array's order. `border` is a number, or one for each channel. With
    `normalized_coords`, each axis runs from 0 to 1. With `normalized_reads`, integers of 8 or 16
    bits are read as floats from 0 to 1, or from -1.

    `storage` is "array" for a CUDA array, or "linear" for the array's own memory, which is what
    `tex1Dfetch` needs. That is the default for one axis with no `filter`, `address` or
    `normalized_coords`.

        image = wb.Texture(pixels, channels=4, filter="linear", normalized_reads=True)
    """

    parameter_type = "cudaTextureObject_t"
    writable = False

    filter: str = "point"
    address: str | Sequence[str] | None = None
    border: float | Sequence[float] = 0
    normalized_coords: bool = False
    normalized_reads: bool = False
    storage: str | None = None

    @property
    def geometry(self) -> str:
        is_fetched = self.storage == "linear" and len(self.extents) == 1
        return "1Dfetch" if is_fetched else super().geometry

    @property
    def address_modes(self) -> list[int]:
        """Once it is checked, the position in `ADDRESS_MODES` of that of x, y and z."""
        modes = (*reversed(self.address or ()), "clamp", "clamp", "clamp")
        return [ADDRESS_MODES.index(each) for each in modes[:3]]

    @property
    def border_color(self) -> list[float]:
        """Once it is checked, the border with zeros for the channels that it lacks."""
        assert isinstance(self.border, tuple)
        return [*self.border, 0.0, 0.0, 0.0][:4]

    def checked(self, what: str, buffer: Buffer) -> Self:
        rules, dtype = _Rules(what, self, buffer), buffer.dtype
        if dtype.name not in TEXTURE_DTYPES:
            rules.refuse(
                f"its array must be of {', '.join(TEXTURE_DTYPES)}, but is of {dtype}. For 64-bit "
                "values, view each as two int32, with channels=2."
            )
        shaped = replace(self, **rules.shape_settings())
        linear = rules.one_of("filter", FILTERS) == "linear"
        coords, reads = rules.flag("normalized_coords"), rules.flag("normalized_reads")
        if reads and (dtype.kind == "f" or dtype.itemsize > 2):
            rules.refuse(f"normalized_reads needs integers of 8 or 16 bits, not {dtype}.")
        if linear and not (reads or dtype.kind == "f"):
            rules.refuse(f'filter="linear" gives floats, so {dtype} needs normalized_reads=True.')
        is_plain = len(shaped.extents) == 1 and not (linear or coords or self.address)
        storage = rules.one_of("storage", (None, "linear", "array"))
        storage = storage or ("linear" if is_plain else "array")
        if storage == "linear" and (shaped.layered or not (is_plain or len(shaped.extents) == 2)):
            rules.refuse(
                'storage="linear" takes two axes and no layers, or one axis with no filter, '
                "address or normalized_coords."
            )
        rules.require_within(shaped, _LIMITS["layered" if shaped.layered else storage])
        address = None if is_plain else rules.address(len(shaped.extents) - shaped.layered, coords)
        if any(rules.border()) and not (reads or dtype.kind == "f"):
            rules.refuse(f"its border must be 0, since it gives {dtype} and a border is floats.")
        flags = {"normalized_coords": coords, "normalized_reads": reads}
        return replace(shaped, address=address, border=rules.border(), storage=storage, **flags)

    def summary(self) -> str:
        words = [f"as a texture for tex{self.geometry}", *dict.fromkeys(self.address or ())]
        if self.filter == "linear":
            words.append("filtered")
        words += [name for name in ("normalized_coords", "normalized_reads") if getattr(self, name)]
        return ", ".join(words)


@dataclass(frozen=True, eq=False, repr=False)
class Surface(ImageArray):
    """The value for a `cudaSurfaceObject_t` parameter. What a kernel writes lands in the array.

    `channels` and `layered` are as for a `Texture`. An element has 1, 2, 4, 8 or 16 bytes.
    """

    parameter_type = "cudaSurfaceObject_t"
    writable = True

    def checked(self, what: str, buffer: Buffer) -> Self:
        rules = _Rules(what, self, buffer)
        shaped = replace(self, **rules.shape_settings())
        if (size := shaped.channels * buffer.dtype.itemsize) not in (1, 2, 4, 8, 16):
            rules.refuse(f"an element must have 1, 2, 4, 8 or 16 bytes, but has {size}.")
        if buffer.readonly:
            rules.refuse("its array is read-only. Pass a copy, or read it as a Texture.")
        limits = _LIMITS["array"] | {1: (_MAX_1D_SURFACE,)}
        rules.require_within(shaped, _LIMITS["layered"] if shaped.layered else limits)
        return shaped

    def summary(self) -> str:
        return f"as a surface for surf{self.geometry}"


def images_among(references: Sequence[Reference]) -> list[tuple[Reference, ImageArray]]:
    """Return a call's textures and surfaces, with their checked settings."""
    found = ((each, each.encoding.checked) for each in references if each.encoding)
    return [(each, value) for each, value in found if isinstance(value, ImageArray)]


def require_surfaces_apart(kernel: str, references: Sequence[Reference]) -> None:
    """A GPU copies a surface back whole, which would undo other writes to its array."""
    written = [(each, each.buffer) for each in references if each.writable and each.buffer]
    for surface, _ in images_among([each for each, _ in written]):
        own = surface.buffer
        assert own
        for other, buffer in written:
            if other is not surface and buffer.address < own.end and own.address < buffer.end:
                raise InvalidLaunchError(
                    f"Kernel '{kernel}': argument '{surface.label}' is a Surface, and its array "
                    f"may also be written through '{other.label}'. Give each an array of its own, "
                    "or make the pointer const."
                )


class _Rules(SettingRules):
    def __init__(self, what: str, given: ImageArray, buffer: Buffer) -> None:
        super().__init__(what, type(given).__name__, given, buffer)

    def flag(self, name: str) -> Any:
        return self.one_of(name, (False, True))

    def shape_settings(self) -> dict[str, Any]:
        channels, layered = self.one_of("channels", (1, 2, 4)), self.flag("layered")
        shape, given = self._layout()
        if channels > 1 and shape[-1:] != (channels,):
            hint = " Pad three channels to four." if shape[-1:] == (3,) else ""
            self.refuse(f"its last axis must be its {channels} channels, but it is {shape}.{hint}")
        rank = len(shape) - (channels > 1)
        if not (1 + layered <= rank <= 3 and all(shape)):
            self.refuse(
                f"it needs {1 + layered} to 3 axes beside any channels, none of them empty, but "
                f"its shape is {shape}."
            )
        # The stride of an axis of one element is never used.
        strides, reach = list(given), 1
        for axis in reversed(range(len(shape))):
            step = strides[axis] = reach if shape[axis] == 1 else strides[axis]
            inner = strides[axis + 1] if axis < rank - 2 else 1
            if step < reach or step % inner or (axis >= rank - 1 and step != reach):
                self.refuse(
                    "its array must be C-contiguous, or a slice of such an array that leaves the "
                    "rows contiguous. Pass xp.ascontiguousarray(view)."
                )
            reach = step * shape[axis]
        items = 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if items * self._buffer.dtype.itemsize > self._buffer.end - self._buffer.first:
            self.refuse(f"its layout spans {count(items, 'item')}, which its array does not have.")
        return {"channels": channels, "layered": layered, "layout": (shape, tuple(strides))}

    def _layout(self) -> Layout:
        buffer, given = self._buffer, self._given.layout
        if given is None and buffer.view:
            strides = (each // buffer.dtype.itemsize for each in buffer.view.strides)
            return Layout(buffer.view.shape, tuple(strides))
        if given is None:
            shape = buffer.shape
            return Layout(shape, tuple(prod(shape[axis + 1 :]) for axis in range(len(shape))))
        try:
            sizes = np.array(given)
        except ValueError:
            sizes = np.array(())
        if sizes.ndim != 2 or len(sizes) != 2 or sizes.dtype.kind != "i" or sizes.min() < 0:
            self.refuse(f"layout must be a shape and its strides, but got {brief(given)}.")
        return Layout(*map(tuple, sizes.tolist()))

    def require_within(self, shaped: ImageArray, limits: dict[int, tuple[int, ...]]) -> None:
        most = limits[len(shaped.extents)]
        if any(size > limit for size, limit in zip(shaped.extents, most, strict=True)):
            self.refuse(f"its shape can be at most {most[::-1]}, but is {shaped.extents[::-1]}.")

    def address(self, rank: int, normalized: bool) -> tuple[str, ...]:
        given = "clamp" if self._given.address is None else self._given.address
        modes = given if isinstance(given, tuple) else (given,) * rank
        if len(modes) != rank:
            self.refuse(f"address needs one mode, or {rank}, but got {brief(given)}.")
        for mode in (self._chosen("address", each, ADDRESS_MODES) for each in modes):
            if mode in ("wrap", "mirror") and not normalized:
                self.refuse(f"address={mode!r} needs normalized_coords=True. CUDA would clamp.")
        return modes

    def border(self) -> tuple[float, ...]:
        given, channels = self._given.border, int(self._given.channels)
        values = given if isinstance(given, tuple) else (given,) * channels
        if len(values) != channels or not all(isinstance(each, Real) for each in values):
            self.refuse(
                f"border must be a number, or one for each channel, but got {brief(given)}."
            )
        return tuple(map(float, values))
