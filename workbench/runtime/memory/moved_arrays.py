"""Notices that an array has left the memory it was given with, which holding it cannot prevent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from workbench.devices.arrays import Origin
from workbench.devices.interfaces.function import Call
from workbench.errors import InvalidLaunchError
from workbench.model.launch.buffer import Buffer, Storage

# Each with its error.
Storages = list[tuple[str, Storage]]

_MOVED = (
    "has been resized or given other memory, as by resize_, set_, `.data = ...` or module.to(), "
    "and this would still use the old memory"
)


def of_call(call: Call) -> Storages:
    found = [
        (f"Argument '{each.label}' of '{call.name}' {_MOVED}. Set it again, or record anew.", s)
        for each in call.references
        if each.buffer
        for s in each.buffer.storages
    ]
    return [*found, *_of_gradients(call)]


def _of_gradients(call: Call) -> Iterator[tuple[str, Storage]]:
    """Where a Warp array's adjoint is None, a backward kernel uses the array's own `grad`."""
    adjoints = {each.name for each in call.function.signature.half("adjoint")}
    arrays = {each.label: each.buffer.owner for each in call.references if each.buffer}
    for label, array in arrays.items() if adjoints else ():
        origin = Origin.of(array)
        if origin and origin.library == "warp" and f"adj_{label}" in adjoints - arrays.keys():
            given = arrays.get(f"{label}.grad")
            error = f"Argument '{label}' of '{call.name}' has another grad now. Set it again."
            yield error, Storage(partial(_has_gradient, array, given), True)


def _has_gradient(array: Any, gradient: Any) -> bool:
    return array.grad is gradient


def of_work(kind: str, buffers: Iterable[Buffer]) -> Storages:
    error = f"An array of a captured {kind} {_MOVED}. Capture it anew."
    return [(error, storage) for each in buffers for storage in each.storages]


def of_foreign_nodes(found: Iterable[Storage]) -> Storages:
    error = f"A tensor that a captured PyTorch operation uses {_MOVED}. Capture it anew."
    return [(error, storage) for storage in found]


def require_in_place(storages: Storages) -> None:
    # This is `Storage.moved` written out, since every replay pays for it.
    for error, (locate, place, _) in storages:
        if locate() != place:
            raise InvalidLaunchError(error)
