"""A sweep's best configs as a Python module, for `triton.autotune`."""

from __future__ import annotations

from typing import BinaryIO

from workbench.formats import registry
from workbench.model.results.sweep import Sweep


def _write(sweep: Sweep, file: BinaryIO) -> None:
    file.write(f"import triton\n\nconfigs = {sweep.triton_configs()}\n".encode())


registry.register_writer(
    registry.Writer("triton", "a list of Triton configs", Sweep, _write, (".py",), (".txt",))
)
