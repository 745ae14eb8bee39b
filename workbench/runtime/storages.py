"""Notices that PyTorch has moved a tensor's memory, which holding the tensor cannot prevent."""

from __future__ import annotations

from collections.abc import Iterable

from workbench.devices.base import Call
from workbench.errors import InvalidLaunchError
from workbench.model.buffer import Buffer, Storage

# Each with the words that start its error.
Storages = list[tuple[str, Storage]]


def of_call(call: Call) -> Storages:
    return [
        (f"Argument '{each.label}' of '{call.name}'", each.buffer.storage)
        for each in call.references
        if each.buffer and each.buffer.storage
    ]


def of_work(kind: str, buffers: Iterable[Buffer]) -> Storages:
    return [(f"A tensor of a captured {kind}", each.storage) for each in buffers if each.storage]


def require_in_place(storages: Storages) -> None:
    # This is `Storage.moved` written out, since every replay pays for it.
    for what, (memory, address) in storages:
        if memory.data_ptr() != address:
            raise InvalidLaunchError(
                f"{what} has been resized since it was given, which freed its old memory. "
                "Set it again, or record anew."
            )
