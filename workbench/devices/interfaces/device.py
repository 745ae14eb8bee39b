"""`wb.Device`: what users see of a device, and the parts that do its work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from workbench.devices import capture_rules
from workbench.devices.interfaces.compiler import Compiler
from workbench.devices.interfaces.executor import Executor
from workbench.devices.interfaces.graph import Stream
from workbench.devices.interfaces.lifter import Lifter
from workbench.devices.interfaces.memory import Memory
from workbench.devices.interfaces.profiler import Profiler
from workbench.devices.interfaces.sanitizer import Sanitizer
from workbench.devices.interfaces.timer import Timer
from workbench.devices.interfaces.tracer import Tracer
from workbench.errors import ArgumentTypeError
from workbench.model.launch.limits import Limits
from workbench.support.numbers import whole_number


@dataclass(eq=False, repr=False, kw_only=True)
class Device:
    """Somewhere to run kernels. Get one from `wb.get_device`.

    `name` is "cpu" or "cuda:N", and `description` names the hardware. `xp` is the array module.
    On an `emulated` device, `arch` is the architecture modelled, and times are not GPU times.

    The rest of this package works through its `compiler`, `memory`, `executor` and `timer`, and its
    `sanitizer`, `profiler`, `tracer` and `lifter` if it has them.
    """

    name: str
    description: str
    arch: str
    xp: ModuleType
    limits: Limits
    emulated: bool
    compiler: Compiler
    memory: Memory
    executor: Executor
    timer: Timer
    sanitizer: Sanitizer | None = None
    profiler: Profiler | None = None
    tracer: Tracer | None = None
    lifter: Lifter | None = None

    def __repr__(self) -> str:
        return f"<Device {self.name}: {self.description}, {self.arch}>"

    def synchronize(self) -> None:
        """Wait for all queued work. During a capture, this invalidates it in every mode."""
        capture_rules.before_synchronize(self.name, "Synchronizing the device")
        self.executor.wait()

    def allocate(self, shape: int | Sequence[int], dtype: Any = "float32") -> Any:
        """Return an uninitialized array straight from the device, as `cudaMalloc` does.

        This bypasses memory pools, so the `CaptureMode` decides whether it may run in a capture.
        """
        axes = shape if isinstance(shape, Sequence) else (shape,)
        checked = tuple(whole_number("Each axis of shape", size) for size in axes)
        try:
            element = np.dtype(dtype)
        except TypeError as error:
            raise ArgumentTypeError(f"Cannot allocate an array of {dtype!r}: {error}.") from None
        capture_rules.before_allocation(self.name)
        return self.memory.allocate(checked, element)

    def create_stream(self) -> Stream:
        """Return a new stream. It has `synchronize()`, and `with stream:` makes it current."""
        return self.executor.create_stream()
