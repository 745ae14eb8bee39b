"""Finds the objects behind the bare addresses that Warp passes: ids, and raw descriptors."""

from __future__ import annotations

import gc
import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

from workbench.model.launch.buffer import Handle

_WITH_AN_ID = ("Mesh", "Bvh", "HashGrid", "Volume")
# A search takes milliseconds. Most integers are plainly no address, and others tend to recur.
_ADDRESSES = range(2**20, 2**57, 8)
_not_ids: deque[int] = deque(maxlen=64)

_by_id: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_by_pointer: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _instances(*names: str) -> Iterator[Any]:
    """Warp keeps no list of them, but each instance refers to its class."""
    import warp

    kinds = [getattr(warp, name) for name in names]
    for kind in kinds:
        kinds += kind.__subclasses__()
    return (each for each in gc.get_referrers(*kinds) if type(each) in kinds)


def with_owner(number: int) -> int:
    """Return a `Handle` if the number is the id of a mesh or the like."""
    if number not in _ADDRESSES or number in _not_ids:
        return number
    if number not in _by_id:
        _by_id.update((x.id, x) for x in _instances(*_WITH_AN_ID) if getattr(x, "id", None))
    if (owner := _by_id.get(number)) is not None:
        return Handle.of(number, owner)
    _not_ids.append(number)
    return number


def arrays_behind(descriptor: Any) -> list[Any]:
    """Return the arrays that one of Warp's `array_t` points to, as far as they can be found."""
    if hasattr(descriptor, "_ref"):
        found = [descriptor._ref, getattr(descriptor, "_gradref", None)]
    else:
        wanted = [each for each in (descriptor.data, descriptor.grad) if each]
        if not all(each in _by_pointer for each in wanted):
            arrays = [each for each in _instances("array") if getattr(each, "ptr", None)]
            arrays.sort(key=lambda each: each.capacity)
            _by_pointer.update((each.ptr, each) for each in arrays)
        found = list(map(_by_pointer.get, wanted))
    return [each for each in found if each is not None]
