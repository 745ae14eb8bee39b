"""`wb.Launch`: checked once, then cheap to edit and to run again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.executor import Launcher
from workbench.languages.variables import Variables
from workbench.model.display import Tabular
from workbench.model.launch.bounds import Bounds
from workbench.model.launch.config import Config, Meta, as_config
from workbench.model.launch.occupancy import Occupancy
from workbench.model.launch.packet import Packet
from workbench.model.launch.signature import Signature
from workbench.runtime import listeners
from workbench.runtime.arguments import parameters
from workbench.runtime.launch import unused_settings
from workbench.runtime.launch.geometry import Grid, Sized, Sizes
from workbench.runtime.launch.occupancy import modelled_arch, occupancy_on
from workbench.runtime.launch.runner import runner
from workbench.runtime.launch.state import LaunchState
from workbench.runtime.listeners import active
from workbench.support.text import extents

if TYPE_CHECKING:
    from workbench.runtime.kernel import Kernel


class Launch(Tabular):
    """A kernel with its arguments and bounds. Get one from `wb.launch(..., record_cmd=True)`.

    Every change is checked when it is made, and one that is refused changes nothing. A launch
    keeps its arrays and its compiled code alive. Edit it from one thread at a time.
    """

    __slots__ = ("__weakref__", "_by_index", "_by_name", "_packet", "_run", "_state", "_values")

    def __init__(self, state: LaunchState) -> None:
        self._hold(state, dict(state.values), None)

    def _hold(self, state: LaunchState, values: Meta, run: Launcher | None) -> None:
        # A scalar is set in this packet and these values, since a new state costs several launches.
        self._state, self._packet, self._values = state, bytearray(state.call.packet), values
        self._by_name, self._by_index = state.shortcuts
        self._run = run

    @property
    def state(self) -> LaunchState:
        """All that the launch is now, as an immutable record for the rest of this package."""
        if self._packet != self._state.call.packet:
            self._state = self._state.with_packet(bytes(self._packet), dict(self._values))
        return self._state

    @state.setter
    def state(self, state: LaunchState) -> None:
        values = dict(state.values)
        # The device may refuse it too.
        run = None if state.build.pending else runner(state, state.stream, values)
        self._publish(state)
        self._hold(state, values, run)

    def _publish(self, state: LaunchState) -> None:
        """Pass a change on before it is adopted. A graph's node does, and may refuse."""

    def __copy__(self) -> Launch:
        return Launch(self.state)

    # Running.

    def launch(self, stream: Any = None) -> None:
        """Queue the kernel, or add it to the capture under way.

        With no `stream`, it goes on the stream given when recording, else on the current one.
        """
        if stream is None and not active:
            (self._run or self._bind())(self._packet)
            return
        if self._state.build.pending:
            self.compile()
        state = self.state
        target = None if stream is None else state.device.executor.as_stream(stream)
        if taken := listeners.route(f"A launch of '{state.definition.name}'", state.device, target):
            taken[0].add_launch(state, taken[1])
            return
        # It is noted first, so that a launch that faults is in the log.
        listeners.note(state)
        run = (self._run or self._bind()) if target is None else runner(state, target, state.values)
        run(self._packet)

    def compile(self) -> None:
        """Compile a launch that was loaded from a file now, and not when it first runs."""
        if self._state.build.pending:
            state = self.state.compiled()
            self._hold(state, dict(state.values), None)

    def _bind(self) -> Launcher:
        """Most launches in a log or a graph never run by themselves, so this is put off."""
        self.compile()
        self._run = runner(self._state, self._state.stream, self._values)
        return self._run

    # Attributes.

    @property
    def kernel(self) -> Kernel:
        # A kernel makes launches, so its module imports this one.
        from workbench.runtime.kernel import Kernel

        return Kernel.of(self._state.definition)

    @property
    def device(self) -> Device:
        return self._state.device

    @property
    def adjoint(self) -> bool:
        """Whether this runs the backward kernel."""
        return self._state.adjoint

    @property
    def grid_stride(self) -> bool:
        return self._state.definition.grid_stride

    @property
    def config(self) -> Config:
        return self._state.config

    @property
    def bounds(self) -> Bounds:
        return self._state.geometry.bounds

    @property
    def args(self) -> Mapping[str, Any]:
        """The arguments by name, as they are now. Read-only: use the setters."""
        return MappingProxyType(dict(self._values))

    @property
    def packet(self) -> Packet:
        """The parameter block, as it is now."""
        return self.state.packet

    @property
    def variables(self) -> Variables:
        """As `Kernel.variables`, with the types that this launch's config gives them."""
        self.compile()
        definition = self._state.definition
        return Variables(definition.name, definition.variable_set, self._state.build.function)

    @property
    def registers(self) -> int | None:
        """Registers a thread, or None where the device's code does not say."""
        return self._state.build.function.registers

    @property
    def occupancy(self) -> Occupancy | None:
        """Occupancy on this device, or None on an architecture that `wb.occupancy` lacks."""
        arch = modelled_arch(self._state)
        return occupancy_on(self._state, arch)[0] if arch else None

    @property
    def block_dim(self) -> int | tuple[int, ...]:
        """Threads a block. Assign None to let `config.num_warps` decide."""
        return _bare(self._state.geometry.block_dim)

    @block_dim.setter
    def block_dim(self, value: Sized | None) -> None:
        self._reshape(block_dim=value)

    @property
    def cluster_dim(self) -> int | tuple[int, ...]:
        """Blocks a cluster. Assign None to let `config.num_ctas` or the kernel decide."""
        return _bare(self._state.geometry.cluster_dim)

    @cluster_dim.setter
    def cluster_dim(self, value: Sizes | None) -> None:
        self._reshape(cluster_dim=value)

    @property
    def cooperative(self) -> bool:
        """Whether all blocks are resident at once. Assign None to let the kernel's code decide."""
        return self.bounds.cooperative

    @cooperative.setter
    def cooperative(self, value: bool | None) -> None:
        self._reshape(cooperative=value)

    @property
    def resident_blocks(self) -> int:
        """The most blocks of this launch that the device holds at once."""
        self.compile()
        sizes = self.bounds.block, self.bounds.cluster, self.shared_mem
        return self.device.executor.resident_blocks(self._state.build.function, *sizes)

    @property
    def max_blocks(self) -> int:
        """The cap on a grid-stride kernel's grid, or 0 for none."""
        return self._state.geometry.max_blocks

    @max_blocks.setter
    def max_blocks(self, value: int) -> None:
        self._reshape(max_blocks=value)

    @property
    def shared_mem(self) -> int:
        """Bytes of dynamic shared memory a block."""
        return self._state.geometry.shared_mem

    @shared_mem.setter
    def shared_mem(self, value: int | Callable[[Meta], int]) -> None:
        self._reshape(shared_mem=value)

    def ir(self, arch: str | None = None) -> dict[str, str]:
        """Return the text of each stage of compiling this launch's code, as `Kernel.ir` does."""
        return self._state.definition.stages(
            self._state.device, arch, self._state.settled, self._state.adjoint
        )

    def __repr__(self) -> str:
        name, device = self._state.call.name, self.device.name
        grid, block = extents(self.bounds.grid), extents(self.bounds.block)
        return f"<{type(self).__name__} {name} on {device}: grid {grid}, block {block}>"

    # Shape.

    def set_dim(self, dim: Sized) -> None:
        """Set the number of work items, in place of the `dim` or `grid` given before."""
        self._reshape(dim=dim, grid=None)

    def set_grid(self, grid: Grid) -> None:
        """Set the number of blocks or programs, in place of the `dim` or `grid` given before."""
        self._reshape(dim=None, grid=grid)

    def set_config(self, config: Config | None) -> None:
        """Replace the config, compiling if need be. Warns of settings that have no effect."""
        state = self.state.with_config(as_config(config))
        definition, ineffective = state.definition, state.ineffective()
        unused_settings.refuse_misspelt(definition, state.config, ineffective)
        self.state = state
        definition.latest[0] = state.as_latest()
        unused_settings.warn_of(definition, ineffective)

    def _reshape(self, **sizes: Any) -> None:
        before = self._state.ineffective()
        self.state = state = self.state.with_sizes(**sizes)
        added = {name: why for name, why in state.ineffective().items() if name not in before}
        unused_settings.warn_of(state.definition, added)

    # Arguments.

    def set_param_at_index(self, index: int, value: Any, adjoint: bool = False) -> None:
        """Set one argument. Index 0 is the first user parameter of the chosen half."""
        if type(index) is int and not adjoint and (quick := self._by_index.get(index)):
            types, low, high, pack_into, offset, name = quick
            if type(value) in types and low <= value <= high:
                pack_into(self._packet, offset, value)
                self._values[name] = value
                return
        parameter = parameters.at_index(*self._named, index, adjoint)
        self.state = self.state.changed(values={parameter.name: value})

    def set_param_by_name(self, name: str, value: Any, adjoint: bool = False) -> None:
        """Set an argument, a struct's member such as "p.dt", or with `adjoint` its adjoint."""
        # The shortcut is written out twice because a call would double this method's cost.
        if not adjoint and (quick := self._by_name.get(name)):
            types, low, high, pack_into, offset, name = quick
            if type(value) in types and low <= value <= high:
                pack_into(self._packet, offset, value)
                self._values[name] = value
                return
        name, value = parameters.whole({} if adjoint else self._values, name, value)
        parameter = parameters.by_name(*self._named, name, adjoint)
        self.state = self.state.changed(values={parameter.name: value})

    def set_params(self, values: list[Any] | tuple[Any, ...] | Mapping[str, Any]) -> None:
        """Set the forward half or both halves from a list, or some arguments from a dict."""
        pairs = parameters.for_all(*self._named, values)
        self.state = self.state.changed(
            values={parameter.name: value for parameter, value in pairs}
        )

    def set_param_at_index_from_ctype(self, index: int, value: Any, adjoint: bool = False) -> None:
        """Set one argument's bytes. A plain int or float is packed at the parameter's width."""
        parameter = parameters.at_index(*self._named, index, adjoint)
        self.state = self.state.with_bytes([(parameter, value)])

    def set_param_by_name_from_ctype(self, name: str, value: Any) -> None:
        """As `set_param_at_index_from_ctype`, by name."""
        self.set_params_from_ctypes({name: value})

    def set_params_from_ctypes(
        self, values: list[Any] | tuple[Any, ...] | Mapping[str, Any]
    ) -> None:
        """As `set_params`, with no conversion."""
        self.state = self.state.with_bytes(parameters.for_all(*self._named, values))

    @property
    def _named(self) -> tuple[str, Signature]:
        return self._state.definition.name, self._state.build.signature


def _bare(sizes: tuple[int, ...]) -> int | tuple[int, ...]:
    return sizes[0] if len(sizes) == 1 else sizes
