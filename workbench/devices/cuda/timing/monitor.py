"""What NVML says of a GPU. Without NVML, it says nothing."""

from __future__ import annotations

import contextlib
import uuid
from typing import Any

from workbench.devices.cuda.context import Context
from workbench.errors import DeviceError

# By their bits in NVML's reasons for a lowered clock. Idleness and fixed clocks are not reported.
_THROTTLES = {
    0x04: "its power cap",
    0x08: "a hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "its power supply",
}


class Monitor:
    def __init__(self, context: Context) -> None:
        self.driver_version: str | None = None
        self._gpu: Any = None
        self._is_instance = False
        identity = uuid.UUID(bytes=context.uuid())
        try:
            import pynvml
        except ImportError:
            return
        self._nvml = pynvml
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self.driver_version = str(pynvml.nvmlSystemGetDriverVersion())
            # NVML's indices ignore CUDA_VISIBLE_DEVICES.
            try:
                self._gpu = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{identity}")
            except pynvml.NVMLError:
                self._gpu = pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{identity}")
            if pynvml.nvmlDeviceIsMigDeviceHandle(self._gpu):
                self._is_instance = True
                # Clocks belong to the whole GPU.
                self._gpu = pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(self._gpu)

    def throttled_by(self) -> list[str]:
        """Return what is holding the clock down now."""
        if self._gpu is not None:
            with contextlib.suppress(self._nvml.NVMLError):
                bits = self._nvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._gpu)
                return list(dict.fromkeys(why for bit, why in _THROTTLES.items() if bits & bit))
        return []

    def processes(self) -> int | None:
        """Return how many use CUDA on this GPU, or None where that is hidden, as under WSL."""
        if self._gpu is not None:
            with contextlib.suppress(self._nvml.NVMLError):
                return len(self._nvml.nvmlDeviceGetComputeRunningProcesses(self._gpu)) or None
        return None

    def joules(self) -> float:
        """Return all the energy that the board has used since the driver was loaded."""
        if self._is_instance:
            raise DeviceError(
                "Energy is not measured on a MIG instance: NVML has only the whole board's, which "
                "includes the other instances' work."
            )
        if self._gpu is None:
            raise DeviceError(
                "Energy is read through NVML, which did not start. Run: pip install nvidia-ml-py"
            )
        try:
            return 1e-3 * float(self._nvml.nvmlDeviceGetTotalEnergyConsumption(self._gpu))
        except self._nvml.NVMLError as error:
            raise DeviceError(f"This GPU does not report its energy. NVML says: {error}.") from None
