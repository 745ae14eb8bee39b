"""Puts off an autotuned kernel's choice while its data cannot tell right from wrong."""

from __future__ import annotations

from collections.abc import Collection

from workbench.devices.array_comparison import ArrayComparison
from workbench.errors import VerificationError
from workbench.model.launch.config import Config
from workbench.runtime.launch.launch import Launch
from workbench.runtime.memory.snapshot import aligned_buffer, read_bytes
from workbench.support.numbers import round_up
from workbench.tuning.verify.blind_spots import BlindSpot

MOST_SWEEPS = 8


class Hold:
    """Calls launch `config`, the first that was right, for as long as their data is as weak."""

    config: Config
    _blind_spot: BlindSpot
    _constants: list[bytes | None]

    def __init__(self) -> None:
        self._tried: set[tuple[bytes, tuple[int, ...]]] = set()

    def renew(self, launch: Launch, blind_spot: BlindSpot) -> None:
        """Note that a sweep on this launch's data could not tell."""
        self.config, self._blind_spot = launch.config, blind_spot
        self._constants = _constants(launch, blind_spot.arrays)
        self._tried.add(_fingerprint(launch))
        if len(self._tried) > MOST_SWEEPS:
            raise self.refusal(launch, f"in {len(self._tried)} calls with different data")

    def is_over(self, launch: Launch) -> bool:
        """Tell whether a call's data is worth a new sweep. This waits for the device."""
        _, arrays, scalars = self._blind_spot
        if not launch.bounds.blocks:
            return False
        if scalars:
            return any(launch.args[name] for name in scalars)
        if self._constants:
            return _constants(launch, arrays) != self._constants
        return _fingerprint(launch) not in self._tried

    def refusal(self, launch: Launch, when: str) -> VerificationError:
        return VerificationError(
            f"Kernel '{launch.kernel.name}' has found no data to choose a config on {when}, since "
            f"{self._blind_spot.reason}. First call it once on data like that of real use. If an "
            "input is always so, name it in scratch=."
        )


def _constants(launch: Launch, names: Collection[str]) -> list[bytes | None]:
    """Return the one value that each of these arrays holds, or None for one that has several."""
    device, found = launch.device, list[bytes | None]()
    device.synchronize()
    for reference in launch.state.call.references:
        if reference.label in names and (buffer := reference.buffer):
            size = min(buffer.dtype.itemsize, buffer.nbytes)
            head, tail = (buffer.part(at, buffer.nbytes - size) for at in (0, size))
            with device.executor.use_stream(None):
                varies = (
                    head.nbytes
                    and device.memory.compare([ArrayComparison.exact(head, tail)])[0].wrong
                )
                found.append(None if varies else read_bytes(device, buffer.part(0, size)).tobytes())
    return found


def _fingerprint(launch: Launch) -> tuple[bytes, tuple[int, ...]]:
    """Return the scalars, and a checksum of each array and variable, made where it lies."""
    device, packet, sums = launch.device, launch.state.call.packet_without_addresses(), []
    arrays = [each.buffer for each in launch.state.call.references if each.buffer]
    device.synchronize()
    with device.executor.use_stream(None):
        for buffer in (*arrays, *launch.state.build.function.variables.values()):
            words = aligned_buffer(device, round_up(buffer.nbytes + 1, 8))
            device.memory.fill(words, b"\0")
            device.memory.copy(words.part(0, buffer.nbytes), buffer)
            sums.append(device.memory.checksum([words]))
    return bytes(packet), tuple(sums)
