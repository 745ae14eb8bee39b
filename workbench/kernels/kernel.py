"""The language interface. Nothing above this package asks which language a kernel is in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

from workbench.devices.base import Code, Device, Function
from workbench.devices.program import Assembly
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError
from workbench.model.config import Config, Meta, as_config
from workbench.model.hops import Displayable
from workbench.model.signature import Signature

Amount = float | Callable[[Meta], float]


@dataclass(frozen=True)
class Build:
    """A kernel compiled for one device and config.

    `signature` tells the halves of the packet apart. `consumed` names the settings that went into
    the code, and `ignored` gives the reason for those that could not.

    A `pending` build is from a file. Its function is only a description, until it is compiled.
    """

    function: Function
    signature: Signature
    consumed: frozenset[str]
    ignored: Mapping[str, str]
    pending: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Kernel(Displayable, ABC):
    """A registered kernel. Make one with `wb.kernel`."""

    name: str
    source: str
    adjoint: str | None
    grid_stride: bool
    cluster_dim: int | tuple[int, ...] | None
    reference: Callable[[Meta], Mapping[str, Any]] | None
    flops: Amount | None
    bytes: Amount | None
    _known_signature: Signature | None = None

    @abstractmethod
    def _build(self, device: Device, config: Config, adjoint: bool, code: Code = None) -> Build:
        """Compile, or load `code`, or reuse an earlier build. Safe to call from any thread."""

    @abstractmethod
    def _cross_compile(self, arch: str, config: Config, adjoint: bool) -> Assembly:
        """Compile for a GPU that need not be here. Raises `DeviceError` with no compiler."""

    def _assembly(self, device: Device, arch: str, config: Config, adjoint: bool) -> Assembly:
        """Describe the code that `device` runs if it is a GPU of `arch`, else compile for one."""
        if device.emulated or arch != device.arch:
            return self._cross_compile(arch, config, adjoint)
        built = self._build(device, config, adjoint).function
        return Assembly(arch, built.ptx, built.registers, built.spills, built.static_shared_mem)

    @abstractmethod
    def _parallel_compiler(
        self, device: Device, adjoint: bool
    ) -> AbstractContextManager[Callable[[Config], Code]]:
        """Give a function that makes `_build`'s code, to call from a thread a core."""

    @abstractmethod
    def _code_key(self, config: Config) -> Hashable:
        """Return a value that is equal for configs with the same code."""

    @abstractmethod
    def _fingerprint(self) -> str:
        """Return a hash of all that decides the code, apart from the config and the device."""

    @property
    @abstractmethod
    def _fully_known(self) -> bool:
        """Whether the fingerprint covers every file that the code is made from."""

    @property
    def signature(self) -> Signature:
        """The forward parameters.

        For source that needs a config's macros, they are those of the first config that it met;
        until then this raises the `CompileError` that names the macro.
        """
        if self._known_signature is None:
            return self._build(get_device(), Config(), adjoint=False).signature
        return self._known_signature

    def ptx(self, config: Config | None = None, device: str | Device | None = None) -> str:
        """Return the PTX that a GPU runs for `config`. Edit it and pass it as `ir_override`.

        On the CPU device this needs NVRTC, and raises `DeviceError` without it.
        """
        target = get_device(device)
        ptx = self._assembly(target, target.arch, as_config(config), adjoint=False).ptx
        if ptx is None:
            raise DeviceError(f"Kernel '{self.name}' has no PTX on {target.name} with this config.")
        return ptx

    def __getitem__(self, grid: Any) -> Callable[..., Any]:
        """`kernel[grid](*args, **named)` launches `grid` blocks, or a function of meta's.

        A keyword is a parameter, else an option of `wb.launch`, else a `Config` setting.
        """
        from workbench.runtime.launching import launch_grid

        return partial(launch_grid, self, grid)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise ArgumentTypeError(
            f"Kernel '{self.name}' needs a grid. "
            "Write kernel[blocks](...), or wb.launch(kernel, dim=n, inputs=[...])."
        )

    # Without this, Python would iterate for ever through __getitem__.
    __iter__ = None

    def __repr__(self) -> str:
        known = self._known_signature
        return f"<Kernel {self.name}{'(…)' if known is None else known}>"
