"""Replays a cubin in a new process, which has nothing of the program but the copied memory.

A pointer that was missed leads nowhere there. Here it would lead into the user's own arrays.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Binary, Call
from workbench.devices.selection import get_device
from workbench.errors import DeviceError, KernelFaultError, LiftError, WorkbenchError
from workbench.languages.compiled.parameter_types import signature_of
from workbench.lifting import verification
from workbench.lifting.verification import Contents
from workbench.model.launch.bounds import Bounds
from workbench.subprocesses.child_side import Parent
from workbench.subprocesses.parent_side import ProcessEndedError, Subprocess

# Seconds for an attempt, and more for each byte that is copied several times.
_SECONDS, _SECONDS_PER_BYTE = 60, 1e-7
_GUARD_BYTE = 0xFF
_FAULT = (
    "Its replay reached memory that its arguments do not point into. It may follow addresses that "
    "are stored in an array, as a batched product does, or in a variable."
)


class Attempt(NamedTuple):
    """`pointers` are offsets in the packet. A region is its address, and its contents at both ends.

    With `has_doubts`, a word may have been misread or a variable's value left behind, so the replay
    has to show its work.
    """

    binary: Binary
    bounds: Bounds
    shared_mem: int
    packet: bytes
    pointers: list[int]
    regions: list[tuple[int, np.ndarray, np.ndarray]]
    has_doubts: bool


class ReplayProcess:
    """It starts when it is first needed, and again after each attempt that fails."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._child: Subprocess | None = None

    def start(self) -> None:
        if not (self._child or self._device.emulated):
            self._child = Subprocess(f"{__name__}:serve", self._device.name)

    def verify(self, attempt: Attempt) -> None:
        """Raises `LiftError` unless the replay gives the original's output."""
        self.start()
        assert self._child
        limit = _SECONDS + _SECONDS_PER_BYTE * sum(len(each[1]) for each in attempt.regions)
        try:
            self._child.send(attempt)
            refusal = self._child.receive(limit)
        except TimeoutError:
            refusal = (
                f"Its replay had not ended after {limit:.0f} s. It may wait for another kernel."
            )
        except ProcessEndedError as ended:
            cause = self._child.last_message()
            raise DeviceError(f"The process that verifies a lift {ended}. {cause}") from None
        finally:
            self.close()
        if refusal:
            raise LiftError(refusal)

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None


def serve(parent: Parent, device_name: str) -> None:
    device = get_device(device_name)
    with device.executor.use_stream(None):
        attempt = parent.receive()
        try:
            _verify(device, attempt)
        except KernelFaultError:
            parent.send(_FAULT)
        except WorkbenchError as error:
            parent.send(str(error))
        else:
            parent.send("")


def _verify(device: Device, attempt: Attempt) -> None:
    assert device.lifter
    packet, placed, parts = bytearray(attempt.packet), [], []
    pointers = {at: struct.unpack_from("<Q", packet, at)[0] for at in attempt.pointers}
    for position, (address, contents, _) in enumerate(attempt.regions):
        placed.append(device.lifter.allocate_guarded(len(contents), address))
        inside = {
            at: p - address for at, p in pointers.items() if 0 <= p - address <= len(contents)
        }
        for at, shift in inside.items():
            struct.pack_into("<Q", packet, at, placed[-1][0].address + shift)
        edges = sorted({*inside.values(), len(contents)})
        parts += [(position, slice(*pair)) for pair in pairwise(edges)]
    binary = attempt.binary
    wholes = [whole for _, whole in placed]
    inner = [slice(at := part.address - whole.address, at + part.nbytes) for part, whole in placed]

    def loaded() -> Callable[[], None]:
        """Each load starts the code's variables anew."""
        function = device.executor.load_binary(binary, signature_of("", binary.slots, ()))
        call = Call(binary.symbol, function, attempt.bounds, attempt.shared_mem, bytes(packet), ())
        return partial(device.executor.bind(call, None), call.packet)

    def replay(contents: Contents, launch: Callable[[], None] | None = None) -> Contents:
        padded = [np.full(each.nbytes, _GUARD_BYTE, np.uint8) for each in wholes]
        for whole, part, data in zip(padded, inner, contents, strict=True):
            whole[part] = data
        results = verification.replay(device, launch or loaded(), wholes, padded)
        for whole, part in zip(results, inner, strict=True):
            if any(
                (guard != _GUARD_BYTE).any() for guard in (whole[: part.start], whole[part.stop :])
            ):
                raise LiftError(_FAULT)
        return [whole[part] for whole, part in zip(results, inner, strict=True)]

    before, after = [each[1] for each in attempt.regions], [each[2] for each in attempt.regions]
    if verification.is_deterministic(replay, before, after):
        replay(before, launch := loaded())
        if not verification.are_same(replay(before, launch), after):
            raise LiftError(
                "It keeps state in a __device__ variable, which a lift cannot put back."
            )
    shows_nothing = attempt.has_doubts and verification.are_same(before, after)
    if shows_nothing and not verification.rewrites_a_part(replay, before, parts):
        raise LiftError(
            "It changed no memory, so there is no output to verify its replay by. Give it data "
            "that it changes."
        )
