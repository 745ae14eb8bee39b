"""Warnings for edits that are allowed, but may make the next Replay run off an array's end."""

from __future__ import annotations

from math import prod

from workbench.errors import warn
from workbench.runtime.launch.launch import Launch


def caution_if_outgrown(launch: Launch, name: str, before: float, after: float) -> None:
    """Speak up when a number grows past the length of an array that it used to fit exactly."""
    for label, _, _, array, _ in launch.state.call.references:
        if array and after > before > 1 and before in (prod(array.shape), *array.shape):
            fate = (
                "is stopped and named"
                if launch.device.emulated
                else "can end this process's use of the GPU"
            )
            warn(
                f"{name} has grown from {before:,}, and '{label}' is still {array}. Unless the "
                f"kernel checks its indices, a replay reads or writes past the end, which {fate}."
            )
            return
