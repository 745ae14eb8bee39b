"""The part of a device that compiles CUDA C++. It works without the hardware."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from workbench.devices.compiling.program import Program

# Compiled, not yet loaded, and fit to send to another process.
Code = Any


class Compiler(ABC):
    """Makes code for the architecture `arch` or, if `emulated`, for the CPU device."""

    arch: str
    emulated: bool

    @abstractmethod
    def kernel_symbols(self, program: Program) -> list[str]:
        """Return the linker names of the kernels that the program defines."""

    @abstractmethod
    def compile(self, program: Program) -> Code:
        """Compile the program's entry. Safe to call from any thread."""

    def in_parallel(self) -> AbstractContextManager[Callable[[Program], Code]]:
        """Give a `compile` for many configs of one source, to call from one thread per core."""
        return nullcontext(self.compile)

    def compile_builtin_kernels(self) -> None:
        """Put the code that timing and checking need in the disk cache."""
        return None
