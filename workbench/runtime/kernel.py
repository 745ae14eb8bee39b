"""`wb.Kernel`: what users see of a kernel."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, TypeVar

from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import ArgumentTypeError, DeviceError
from workbench.languages.definition import Amount, Definition, LatestLaunch
from workbench.languages.variables import Variables
from workbench.model.display import Displayable
from workbench.model.launch.config import Config, Meta, as_config
from workbench.model.launch.signature import Signature
from workbench.model.results.sweep import Sweep
from workbench.runtime.launch.cache import LaunchCache
from workbench.runtime.launch.call_arguments import launch_state
from workbench.runtime.launch.launchable import Launchable, Prepared

T = TypeVar("T")


class _OfDefinition(Generic[T]):
    """An attribute that is the definition's own of that name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, kernel: Kernel | None, owner: type) -> T:
        value: Any = getattr(kernel.definition, self._name) if kernel else self
        return value  # type: ignore[no-any-return]

    def __set__(self, kernel: Kernel, value: T) -> None:
        setattr(kernel.definition, self._name, value)


class Kernel(Displayable, Launchable):
    """A registered kernel. Make one with `wb.kernel`."""

    # Makes the `Autotuned` of a kernel that came with configs. The tuning package sets it.
    make_tuner: ClassVar[Callable[[Kernel], Launchable]]
    # By the id of its definition. A definition that held its kernel would be freed late.
    _live: ClassVar[weakref.WeakValueDictionary[int, Kernel]] = weakref.WeakValueDictionary()

    name = _OfDefinition[str]()
    language = _OfDefinition[str]()
    source = _OfDefinition[str]()
    adjoint = _OfDefinition[str | None]()
    grid_stride = _OfDefinition[bool]()
    cluster_dim = _OfDefinition[int | tuple[int, ...] | None]()
    reference = _OfDefinition[Callable[[Meta], Mapping[str, Any]] | None]()
    flops = _OfDefinition[Amount | None]()
    bytes = _OfDefinition[Amount | None]()

    def __init__(self, definition: Definition) -> None:
        self.definition, self.launch_cache = definition, LaunchCache()

    @classmethod
    def of(cls, definition: Definition) -> Kernel:
        """Return the one kernel of a definition, which is also that of its variants."""
        origin = definition.origin or definition
        return cls._live.get(id(origin)) or cls._live.setdefault(id(origin), cls(origin))

    def prepare(self, call: dict[str, Any], kept: bool) -> Prepared:
        definition = self.definition
        if definition.autotuning is None:
            state = launch_state(definition, **call)
            # A warning must come each time.
            return Prepared(state, not state.ineffective())
        tuner: Launchable = definition.tuner or Kernel.make_tuner(self)
        definition.tuner, self.launch_cache = tuner, tuner.launch_cache
        return tuner.prepare(call, kept)

    @property
    def signature(self) -> Signature:
        """The forward parameters.

        For source that needs a config's macros, they are those of the first config that it met;
        until then this raises the `CompileError` that names the macro. Where the arguments decide
        the types, they are those of the latest launch.
        """
        return self.definition.signature

    @property
    def variables(self) -> Variables:
        """The source's `__device__` and `__constant__` variables, to read and to set.

        All its kernels and configs share them. Their types are those of the latest launch's config.
        """
        definition = self.definition
        if not definition.inspectable:
            raise ArgumentTypeError(f"Only CUDA C++ has variables, and '{self.name}' is not that.")
        device, config, _ = definition.latest[0] or LatestLaunch(get_device(), Config())
        function = definition.build(device, config, adjoint=False).function
        return Variables(self.name, definition.variable_set, function)

    @property
    def configs(self) -> tuple[Config, ...]:
        """The configs that the kernel came with, if it was autotuned."""
        return self.definition.autotuning.configs if self.definition.autotuning else ()

    @property
    def best_config(self) -> Config | None:
        """The config that an autotuned kernel picked for its latest call."""
        return self.definition.tuner.best_config if self.definition.tuner else None

    @property
    def sweeps(self) -> Mapping[tuple[Any, ...], Sweep]:
        """The sweeps by which an autotuned kernel picked, as `Autotuned.sweeps` has them."""
        return self.definition.tuner.sweeps if self.definition.tuner else {}

    def ir(self, config: Config | None = None, arch: str | None = None) -> dict[str, str]:
        """Return the text of each stage of compiling, by its files' suffix. The last is "ptx".

        `arch` is the default device's unless it is given, and need not be a GPU that is here.
        """
        return self.definition.stages(get_device(), arch, as_config(config), adjoint=False)

    def ptx(self, config: Config | None = None, device: str | Device | None = None) -> str:
        """Return the PTX that a GPU runs for `config`. Edit it and pass it as `ir_override`.

        On the CPU device, CUDA C++ needs NVRTC for this, and raises `DeviceError` without it.
        """
        target = get_device(device)
        ptx = self.definition.assembly(target, target.arch, as_config(config), adjoint=False).ptx
        if ptx is None:
            raise DeviceError(f"Kernel '{self.name}' has no PTX on {target.name} with this config.")
        return ptx

    def __repr__(self) -> str:
        definition = self.definition
        if definition.known_signature is None:
            return f"<Kernel {self.name}({', '.join(definition.argument_names or '…')})>"
        return f"<Kernel {self.name}{definition.signature}>"
