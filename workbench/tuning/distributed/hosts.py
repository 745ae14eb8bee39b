"""Where the devices of a sweep are: on this machine, or behind a worker of a cluster."""

from __future__ import annotations

import socket
import threading
from collections.abc import Sequence

from workbench.devices.interfaces.device import Device
from workbench.devices.inventory import DeviceInfo, Inventory, every_device, inventory
from workbench.errors import DeviceError
from workbench.tuning.worker.channels import Channel, Worker


class HostLostError(Exception):
    """A host stopped answering. That says nothing of the config that it was running."""


class Host:
    """This machine, unless it is a `DaskHost`. Once `lost` is set, calls raise `HostLostError`."""

    def __init__(self, name: str, offered: Inventory) -> None:
        self.name, self.offered, self.lost = name, offered, threading.Event()

    def connect(self, device: str) -> Channel:
        return Worker(device)

    def ping(self) -> None:
        """Find out whether it has been lost."""


def this_machine(names: Sequence[str] | str, own: Device) -> Host:
    """Return a host that offers the named devices, or "all"."""
    wanted = every_device() if isinstance(names, str) else names
    others = sorted(set(wanted) - {own.name})
    found, faults = inventory(others) if others else Inventory([], [])
    if faults and names != "all":
        raise DeviceError(f"One of devices= cannot be used. {faults[0]}")
    known = {each.name: each for each in (DeviceInfo.of(own), *found)}
    devices = [known[name] for name in wanted if name in known]
    return Host(socket.gethostname(), Inventory(devices, faults))
