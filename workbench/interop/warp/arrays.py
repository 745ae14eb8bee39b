"""The private attributes of Warp's arrays and element types.

Kernels in any language take the arrays of any Warp version, so each attribute may be missing. The
element's type is then unknown, and the array is refused, or else its memory counts as its own.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from workbench.model.launch.types import bfloat16_dtype


def scalar_of(kind: Any) -> Any:
    """Return the type of a vector's or a matrix's numbers, and any other type as it is."""
    return getattr(kind, "_wp_scalar_type_", kind)


def shape_of(kind: Any) -> tuple[int, ...]:
    """Return the shape of a vector or a matrix, or of its type. For anything else it is empty."""
    return tuple(getattr(kind, "_shape_", ()))


def element_of(kind: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """Return an element type as a dtype and a shape."""
    if hasattr(kind, "numpy_dtype"):
        return np.dtype(kind.numpy_dtype()), ()
    name = scalar_of(kind).__name__
    return bfloat16_dtype() if name == "bfloat16" else np.dtype(name), shape_of(kind)


def public_name(kind: Any) -> str:
    """Return the name in `warp` of an element type, else of its numbers' type, else ""."""
    for each in (kind, scalar_of(kind)):
        if vars(sys.modules["warp"]).get(name := getattr(each, "__name__", "")) is each:
            return name
    return ""


def memory_owner(array: Any) -> Any:
    """Return the object whose memory an array borrows, or None."""
    return getattr(array, "_tensor", getattr(array, "_ref", None))


def set_memory_owner(array: Any, owner: Any) -> None:
    array._ref = owner
