"""What differs between two launches."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import Field, fields
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.work import Runnable
from workbench.support.text import extents, setting

_MAX_LISTED = 6


class LaunchSnapshot(NamedTuple):
    """A launch at one moment. It holds no arrays."""

    name: str
    kernel: Kernel
    packet: Packet
    settings: dict[str, str]
    assignments: Counter[str]

    @classmethod
    def of(cls, launch: Launch) -> LaunchSnapshot:
        bounds = launch.bounds
        sizes = {
            "dim": bounds.shape,
            "block": bounds.block,
            "grid": bounds.grid,
            "cluster": bounds.cluster,
        }
        settings = {name: setting(value) for name, value in launch.config.settings().items()}
        settings |= {name: extents(each) for name, each in sizes.items()}
        settings |= {"shared memory": f"{launch.shared_mem:,} B", "device": launch.device.name}
        assignments = _assignments(launch).copy()
        return cls(launch.state.call.name, launch.kernel, launch.packet, settings, assignments)


def _assignments(launch: Launch) -> Counter[str]:
    return launch.state.definition.variable_set.assignments


def _changed(field: Field, old: Packet, new: Packet) -> Iterator[str]:
    if field.opens and not (field.label in old.arrays and field.label in new.arrays):
        if bytes(old)[field.offset : field.end] != bytes(new)[field.offset : field.end]:
            for child in field.children():
                yield from _changed(child, old, new)
        return
    was, now = field.text(old), field.text(new)
    if field.label in old.arrays and field.label in new.arrays:
        arrays = old.arrays[field.label], new.arrays[field.label]
        if arrays[0] != arrays[1]:
            yield f"{field.label}: {arrays[0]} → {arrays[1]}"
        elif was != now:
            yield f"{field.label}: another array"
    elif was != now:
        yield f"{field.label}: {was} → {now}"


def _value_text(field: Field, packet: Packet) -> str:
    return packet.arrays.get(field.label) or field.text(packet)


def differences(old: LaunchSnapshot, new: LaunchSnapshot) -> Iterator[str]:
    if old.name != new.name:
        yield f"kernel: {old.name} → {new.name}"
        return
    old_code, new_code = old.kernel.definition, new.kernel.definition
    if old_code is not new_code and old_code.fingerprint() != new_code.fingerprint():
        yield "the kernel's code changed"
    elif old_code.variable_set is not new_code.variable_set and not new_code.variable_set.is_empty:
        yield "its variables were replaced"
    else:
        yield from (f"{name} was set" for name in new.assignments - old.assignments)
    if old.packet.signature == new.packet.signature:
        for field in fields(new.packet):
            if field.half in ("forward", "adjoint"):
                yield from _changed(field, old.packet, new.packet)
    elif old.kernel is new.kernel:
        # The arguments have changed the code, and with it their offsets.
        for was, now in zip(fields(old.packet), fields(new.packet), strict=False):
            texts = _value_text(was, old.packet), _value_text(now, new.packet)
            if now.half in ("forward", "adjoint") and texts[0] != texts[1]:
                yield f"{now.label}: {texts[0]} → {texts[1]}"
    for name in {**new.settings, **old.settings}:
        before, after = (state.settings.get(name, "unset") for state in (old, new))
        if before != after:
            yield f"{name}: {before} → {after}"


class WorkSnapshot:
    """Some work at one moment, to tell later what has changed. It holds no arrays."""

    def __init__(self, work: Runnable) -> None:
        self._request = work.state.request if isinstance(work, Launch) else None
        self._before = {
            node: (weakref.ref(launch.state), LaunchSnapshot.of(launch))
            for node, launch in _launches(work).items()
        }

    def changes_but_config(self, launch: Launch) -> str:
        """Leave out the config, and the sizes unless the user has asked for others."""
        old, new = self._before[""][1], LaunchSnapshot.of(launch)
        if self._request == launch.state.request:
            old = old._replace(settings=new.settings)
        return summary(differences(old, new))

    def changes(self, work: Runnable) -> str:
        return summary(
            node + change
            for node, launch in _launches(work).items()
            if (before := self._before.get(node))
            and (before[0]() is not launch.state or before[1].assignments != _assignments(launch))
            for change in differences(before[1], LaunchSnapshot.of(launch))
        )


def _launches(work: Runnable) -> dict[str, Launch]:
    """Return them by the words that go before each one's changes."""
    if isinstance(work, Launch):
        return {"": work}
    return {f"#{n} ": node for n, node in enumerate(work.nodes) if isinstance(node, Launch)}


def summary(changes: Iterator[str]) -> str:
    listed = list(islice(changes, _MAX_LISTED + 1))
    if len(listed) > _MAX_LISTED:
        listed[-1] = "and more"
    return "; ".join(listed)


def since_previous(launches: Sequence[Launch]) -> list[int | None]:
    """Return, for each launch, the position of the one before it with the same kernel name."""
    latest: dict[str, int] = {}
    previous = []
    for place, launch in enumerate(launches):
        previous.append(latest.get(launch.state.call.name))
        latest[launch.state.call.name] = place
    return previous


def changed_since(old: Launch, new: Launch) -> str:
    was, now = ((*each.state.call[:5], each.config) for each in (old, new))
    same = was == now and old.packet.arrays == new.packet.arrays
    return "" if same else summary(differences(LaunchSnapshot.of(old), LaunchSnapshot.of(new)))
