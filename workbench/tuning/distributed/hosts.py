"""Where the devices of a spread sweep are: on this machine, or behind a worker of a cluster."""

from __future__ import annotations

import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from workbench.devices.compiling.program import Program
from workbench.devices.interfaces.compiler import Code
from workbench.devices.interfaces.device import Device
from workbench.devices.inventory import DeviceInfo, compiler_for, every_device, inventory
from workbench.devices.selection import full_name
from workbench.errors import ArgumentTypeError, ArgumentValueError, DeviceError
from workbench.support.text import brief
from workbench.tuning.sweep.compile_pipeline import cores
from workbench.tuning.worker.channels import Channel, Worker


class Lost(Exception):
    """A site stopped answering. That says nothing of the config that it was running."""


class Host(ABC):
    """Sites with the same `host` share its `cores`. Once `gone` is set, calls raise `Lost`."""

    def __init__(self, name: str) -> None:
        self.name, self.host, self.cores = name, name, 1
        self.devices: list[DeviceInfo] = []
        self.faults: list[str] = []
        self.gone = threading.Event()

    @abstractmethod
    def connect(self, device: str) -> Channel: ...

    @abstractmethod
    def compile(self, facts: DeviceInfo, program: Program) -> Code:
        """Safe to call from a thread a core."""

    @abstractmethod
    def ping(self) -> None: ...


class Compilers:
    """This machine's compiler for a sweep's devices, which starts when it is first needed."""

    def __init__(self) -> None:
        self._lock, self._stack, self._closed = threading.Lock(), ExitStack(), False
        self._compile: Callable[[Program], Code] | None = None

    def compile(self, facts: DeviceInfo, program: Program) -> Code:
        with self._lock:
            if self._closed:
                raise Lost
            self._compile = self._compile or self._stack.enter_context(
                compiler_for(facts).in_parallel()
            )
        return self._compile(program)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stack.close()


class ThisMachine(Host):
    def __init__(self, names: Sequence[str] | str, own: Device) -> None:
        super().__init__(socket.gethostname())
        self.cores, self._compilers = cores(), Compilers()
        wanted = every_device() if isinstance(names, str) else names
        known = {own.name: DeviceInfo.of(own)}
        if others := sorted(set(wanted) - {own.name}):
            found, self.faults = inventory(others)
            if self.faults and names != "all":
                raise DeviceError(f"One of devices= cannot be used. {self.faults[0]}")
            known |= {each.name: each for each in found}
        self.devices = [known[name] for name in wanted if name in known]

    def connect(self, device: str) -> Channel:
        return Worker(device)

    def compile(self, facts: DeviceInfo, program: Program) -> Code:
        return self._compilers.compile(facts, program)

    def ping(self) -> None:
        pass

    def close(self) -> None:
        self._compilers.close()


def device_names(given: Any) -> tuple[str, ...] | str:
    """Check `devices=`, and return "all" or each device's full name."""
    if isinstance(given, str) and given == "all":
        return given
    wanted = "devices must be 'all' or a list such as ['cuda:0', 'cuda:1']"
    if not isinstance(given, list | tuple):
        raise ArgumentTypeError(f"{wanted}, but got {brief(given)}.")
    if not given:
        raise ArgumentValueError(f"{wanted}, but the list is empty.")
    names: list[str] = []
    for each in given:
        if (name := full_name(each.name if isinstance(each, Device) else str(each))) is None:
            raise ArgumentValueError(f"{wanted}, but it holds {brief(each)}.")
        if name != "cpu" and name in names:
            raise ArgumentValueError(
                f"devices names {name} twice, but a GPU times one trial at a time. Name it once."
            )
        names.append(name)
    return tuple(names)
