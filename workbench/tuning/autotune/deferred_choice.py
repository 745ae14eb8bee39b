"""Defers an autotuned kernel's choice while its data cannot tell right from wrong."""

from __future__ import annotations

from collections.abc import Collection

from workbench.errors import VerificationError
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory.snapshot import aligned_buffer, read_bytes
from workbench.support.numbers import round_up
from workbench.tuning.verify.blind_spots import BlindSpot
from workbench.tuning.verify.guarded_buffers import differ

MAX_SWEEPS = 8

_Fingerprint = tuple[bytes, tuple[int, ...]]


class DeferredChoice:
    """The state of a key after a sweep whose data had a blind spot.

    Until the data changes, calls use a provisional `config`: that of `launch`, which was right on
    it. `previous` is the key's state before this sweep, if it was deferred already.
    """

    def __init__(
        self, launch: LaunchState, blind_spot: BlindSpot, previous: DeferredChoice | None
    ) -> None:
        self.config, self._blind_spot = launch.config, blind_spot
        self._constants = _constants(launch, blind_spot.arrays)
        # The fingerprint of the data of each sweep so far.
        self.tried: set[_Fingerprint] = previous.tried if previous else set()
        self.tried.add(_fingerprint(launch))

    def limit_sweeps(self, launch: LaunchState) -> None:
        """Raise after too many sweeps, since it may be that no data can decide."""
        if len(self.tried) > MAX_SWEEPS:
            raise self.error(launch, f"in {len(self.tried)} calls with different data")

    def should_retry(self, launch: LaunchState) -> bool:
        """Tell whether a call's data is worth a new sweep. This waits for the device."""
        _, arrays, scalars = self._blind_spot
        if not launch.call.bounds.blocks:
            return False
        if scalars:
            return any(launch.values[name] for name in scalars)
        if self._constants:
            return _constants(launch, arrays) != self._constants
        return _fingerprint(launch) not in self.tried

    def error(self, launch: LaunchState, when: str) -> VerificationError:
        return VerificationError(
            f"Kernel '{launch.definition.name}' could not choose a config {when}, since "
            f"{self._blind_spot.reason}. First call it once on realistic data. If an input "
            "always has such values, name it in scratch=."
        )


def _constants(launch: LaunchState, names: Collection[str]) -> list[bytes | None]:
    """Return the one value that each of these arrays holds, or None for one that has several."""
    device, found = launch.device, list[bytes | None]()
    device.synchronize()
    for reference in launch.call.references:
        if reference.label in names and (buffer := reference.buffer):
            # An array is constant if it equals itself shifted by one element.
            size = min(buffer.dtype.itemsize, buffer.nbytes)
            head, tail = (buffer.part(at, buffer.nbytes - size) for at in (0, size))
            with device.executor.use_stream(None):
                varies = head.nbytes and differ(device, head, tail)
                found.append(None if varies else read_bytes(device, buffer.part(0, size)).tobytes())
    return found


def _fingerprint(launch: LaunchState) -> _Fingerprint:
    """Return the scalars, and a checksum of each array and variable, computed on the device."""
    device, sums = launch.device, []
    arrays = [each.buffer for each in launch.call.references if each.buffer]
    device.synchronize()
    with device.executor.use_stream(None):
        for buffer in (*arrays, *launch.build.function.variables.values()):
            # A checksum needs whole, aligned words.
            words = aligned_buffer(device, round_up(buffer.nbytes + 1, 8))
            device.memory.fill(words, b"\0")
            device.memory.copy(words.part(0, buffer.nbytes), buffer)
            sums.append(device.memory.checksum([words]))
    return bytes(launch.call.packet_without_addresses()), tuple(sums)
