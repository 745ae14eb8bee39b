"""Hears of other libraries' launches, for as long as any log or capture is open."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from workbench.devices.arrays import describe
from workbench.devices.selection import get_device
from workbench.interop.patches import Shared
from workbench.languages import foreign_launches
from workbench.languages.definition import Definition
from workbench.languages.language import languages
from workbench.runtime import listeners
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.call_arguments import launch_state
from workbench.runtime.launch.launch import Launch
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.memory import pointers
from workbench.runtime.registry import registry


def prepared(call: foreign_launches.ForeignCall) -> LaunchState:
    """Return another library's launch as one of ours, which has not run."""
    given = {
        "inputs": call.values,
        "adj_inputs": list(call.adjoints or ()),
        "adjoint": call.adjoints is not None,
        "config": call.config,
        "device": get_device(call.device),
        "stream": call.stream,
        **call.sizes,
    }
    if call.code is None:
        return Kernel.of(call.kernel).prepare(given, kept=False).state
    made = launch_state(call.kernel, code=call.code, **given)
    for array in call.arrays:
        if buffer := describe(array, "An array"):
            pointers.remember(buffer)
    # The library may have been given raw bytes, or have packed an array that has changed since.
    pairs = zip(made.build.signature, call.sent, strict=False)
    stale = [(p, data) for p, data in pairs if made.call.packet[p.offset : p.end] != data]
    return made.with_bytes(stale) if stale else made


class _Listener:
    def registered(self) -> list[Definition]:
        return [each.definition for each in reversed(list(registry.values()))]

    def is_recording(self) -> bool:
        return bool(listeners.listening())

    def is_capturing(self, device: str, stream: Any) -> bool:
        if listeners.own_capture():
            return True
        # PyTorch runs a backward pass in a thread of its own.
        others = (each for each in tuple(listeners.captures) if each.device.name == device)
        return stream is not None and any(
            c.includes(c.device.executor.as_stream(stream)) for c in others
        )

    def prepare(self, call: foreign_launches.ForeignCall) -> LaunchState:
        return prepared(call)

    def run(self, launch: LaunchState) -> None:
        # A node outlives the capture's stream.
        Launch(replace(launch, stream=None)).launch(launch.stream)

    def note(self, launch: LaunchState) -> None:
        listeners.note(launch)

    def miss(self, name: str, reason: str) -> None:
        for recorder in listeners.listening():
            recorder.add_missed(name, reason)

    def capturing_on(self) -> str | None:
        own = listeners.own_capture()
        return own.device.name if own else None


@contextmanager
def _watched() -> Iterator[None]:
    listener = _Listener()
    with ExitStack() as stack:
        for language in languages:
            stack.enter_context(language.watch_launches(listener))
        yield


intercepting = Shared(_watched)
