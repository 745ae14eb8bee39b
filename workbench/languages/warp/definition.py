"""Warp behind the language interface."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

from workbench.devices.compiling.program import Assembly, MachineCode
from workbench.devices.interfaces.compiler import Code, Compiler
from workbench.devices.interfaces.device import Device
from workbench.devices.interfaces.function import Binary, Function, HostFunction
from workbench.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    CompileError,
    InvalidLaunchError,
)
from workbench.interop.warp.compiler import (
    CompileSettings,
    WarpCode,
    compiled,
    current_hash,
    overload,
)
from workbench.interop.warp.runtime import HostEntryPoint, is_taping
from workbench.languages.build import Build, CompiledSizes
from workbench.languages.build_cache import BuildCache
from workbench.languages.definition import Definition, FixedCode
from workbench.languages.warp import layouts
from workbench.languages.warp.host import run_on_host
from workbench.model.launch.bounds import WARP_SIZE
from workbench.model.launch.buffer import Reference
from workbench.model.launch.config import Config, Meta
from workbench.model.launch.signature import Signature
from workbench.model.launch.types import CType
from workbench.support.numbers import whole_number
from workbench.support.text import brief

DEFAULT_BLOCK = 256
_MAX_EXTENT, _MAX_BLOCK, _MAX_CLUSTER = 2**31, 1024, 16
_SETTINGS = frozenset(
    {"block_dim", "cluster_dim", "max_blocks", "num_warps", "num_ctas", "maxnreg"}
)
_UNTIMED = dict.fromkeys(
    ("max_blocks", "cluster_dim", "num_ctas"), "on the host, Warp runs every block in turn"
)


def adopt(source: Any, name: str | None = None) -> WarpDefinition:
    import warp

    if not isinstance(source, warp.Kernel) or not source.uses_warp_entry_point_abi:
        raise ArgumentTypeError(
            f"A Warp kernel must be a function under @wp.kernel, but got {brief(source)}."
        )
    # This is when Warp counts the axes of `wp.tid()`.
    source.adj.get_references()
    options = source.module.resolve_options(warp.config) | source.options
    name = name or source.func.__name__
    return WarpDefinition(
        name=name,
        source="\n" * max((source.adj.fun_lineno or 1) - 1, 0) + source.adj.source,
        adjoint=f"{name}_backward" if options["enable_backward"] else None,
        grid_stride=bool(options.get("grid_stride", options["default_grid_stride"])),
        cluster_dim=options.get("cluster_dim"),
        known_signature=None if source.is_generic else layouts.signature_of(source, False),
        declared_names=tuple(each.label for each in source.adj.args),
        declared=source,
        _rank=source.adj.kernel_dim,
    )


@dataclass(eq=False, repr=False, kw_only=True)
class WarpDefinition(Definition):
    """A variant has `signatures`, forward and backward, and a `declared` kernel of fixed types.

    `module_hash` is Warp's hash of that. `_block` is the block where nothing else gives one.
    `_only_block` is that of a logged launch of which it is not known whether it was tiled.
    """

    language = "Warp"
    lexer = "python"
    specializes = True
    takes_views = True

    declared: Any
    _rank: int
    signatures: tuple[Signature, Signature] | None = None
    module_hash: str = ""
    options: str = ""
    _block: int = DEFAULT_BLOCK
    _tiled: bool = False
    _only_block: int | None = None
    _latest: WarpDefinition | None = None

    # Arguments.

    def variant(self, values: Meta) -> WarpDefinition:
        if self.signatures:
            return self
        declared = self.declared
        if declared.is_generic:
            try:
                declared = overload(declared, list(values.values()))
            except (RuntimeError, TypeError) as error:
                raise ArgumentTypeError(f"Kernel '{self.name}' is generic. {error}") from error
        return self.variant_for_overload(declared, current_hash(declared))

    def variant_for_overload(
        self,
        declared: Any,
        module_hash: str,
        block: int = DEFAULT_BLOCK,
        tiled: bool = False,
        only_block: int | None = None,
    ) -> WarpDefinition:
        options = repr(sorted((declared.module.options | {"block_dim": None}).items()))

        def make() -> WarpDefinition:
            forward, backward = (layouts.signature_of(declared, each) for each in (False, True))
            return replace(
                self,
                origin=self,
                builds=BuildCache(),
                declared=declared,
                known_signature=forward,
                signatures=(forward, backward),
                module_hash=module_hash,
                options=options,
                _block=block,
                _tiled=tiled,
                _only_block=only_block,
                _latest=None,
            )

        self._latest = self.builds.get((module_hash, options, block, tiled, only_block), make)
        self.known_signature = self._latest.known_signature
        return self._latest

    def derived_settings(self, values: Meta, config: Config, block: Any, cluster: Any) -> Meta:
        """A config's own `block_dim` comes first, then the launch's, and then `num_warps`."""
        given = config.settings()
        if block is None:
            block = WARP_SIZE * given["num_warps"] if "num_warps" in given else self._block
        if cluster is None:
            cluster = given.get("num_ctas") or self.cluster_dim or 1
        sizes = {"block_dim": block, "cluster_dim": cluster}
        return {n: self._along_x(n, size) for n, size in sizes.items() if n not in config.kwargs}

    def to_bindable(self, what: str, ctype: CType, value: Any, adjoint: bool) -> Any:
        return layouts.to_bindable(what, ctype, value, adjoint)

    @property
    def grid_axes(self) -> str:
        """Its blocks are numbered in one row, whatever the shape of `dim`."""
        return "x"

    def require_outside_autograd(self, references: Sequence[Reference]) -> None:
        has_gradients = any(each.label.endswith(".grad") for each in references)
        if has_gradients and self.adjoint and is_taping():
            raise InvalidLaunchError(
                f"Kernel '{self.name}': wb.launch is not put on a wp.Tape, so tape.backward would "
                "leave it out. Use wp.launch under the tape, inside wb.record() to get the launch."
            )

    def bounds_bytes(self, shape: tuple[int, ...], size: int) -> Any:
        """Axes that `wp.tid()` does not return only multiply the threads of each item."""
        rank = self._rank
        kept = (*shape, *[1] * rank)[:rank]
        if max(kept) > _MAX_EXTENT:
            raise InvalidLaunchError(
                f"Kernel '{self.name}': wp.tid() counts in 32 bits, so an axis has at most "
                f"{_MAX_EXTENT:,} items, but dim is {shape}."
            )
        return struct.pack(f"<{rank}I{rank % 2 * 4}x2Q", *kept, size, prod(shape[rank:]))

    def portable(self) -> Definition:
        stripped: Meta = dict.fromkeys(("declared", "_latest"))
        return replace(super().portable(), **stripped)

    # Code.

    def _typed_variant(self) -> WarpDefinition:
        if self.signatures or not self.declared.is_generic:
            return self.variant({})
        if self._latest is None:
            raise CompileError(
                f"Warp compiles '{self.name}' for its arguments' types, and it has had none yet. "
                "Record a launch first."
            )
        return self._latest

    def _settings(self, config: Config, on_host: bool) -> CompileSettings:
        sizes = {**config.kwargs, **self.derived_settings({}, config, None, None)}
        block, cluster = (self._along_x(n, sizes[n]) for n in ("block_dim", "cluster_dim"))
        for name, size, most in (("block", block, _MAX_BLOCK), ("cluster", cluster, _MAX_CLUSTER)):
            if size > most:
                raise InvalidLaunchError(
                    f"Kernel '{self.name}': a {name} of {size:,} is over the limit of {most:,}."
                )
        return (
            CompileSettings(block, 1, None)
            if on_host
            else CompileSettings(block, cluster, config.maxnreg)
        )

    def code_for(self, compiler: Compiler, config: Config) -> WarpCode:
        settings = self._settings(config, compiler.emulated)
        arch = None if compiler.emulated else compiler.arch
        return self.builds.get((arch, settings), lambda: self.compiled(settings, arch)[0])

    def compiled(
        self, settings: CompileSettings, arch: str | None, ptx: bool = False
    ) -> tuple[WarpCode, str]:
        if current_hash(self.declared) != self.module_hash:
            raise CompileError(
                f"'{self.name}' has to be compiled again for this, but a function or constant that "
                "it uses has changed, so it would be other code. Record a new launch with "
                "wb.launch."
            )
        return compiled(self.declared, settings, arch, ptx)

    def code_key(self, config: Config) -> Hashable:
        return self._settings(config, on_host=False)

    def parallel_compiler(
        self, compiler: Compiler, adjoint: bool
    ) -> AbstractContextManager[Callable[[Config], Code]]:
        """Warp's compilers release the GIL."""
        return nullcontext(partial(self.code_for, compiler))

    def cross_compile(self, arch: str, config: Config, adjoint: bool) -> Assembly:
        from workbench.devices.cuda.compiling.cubin import resources

        variant, settings = self._typed_variant(), self._settings(config, on_host=False)

        def assemble() -> Assembly:
            code, source = variant.compiled(settings, arch)
            ptx = variant.compiled(settings, arch, ptx=True)[0].image
            registers, _, static = resources(code.image, code.symbol(adjoint))
            text, dynamic = ptx.rstrip(b"\0").decode(), code.shared_mem[adjoint]
            return Assembly(arch, text, registers, None, static, (("cu", source),), dynamic)

        return variant.builds.compiled(("shown", arch, settings, adjoint), assemble)

    def machine_code(self, arch: str, config: Config, adjoint: bool) -> MachineCode:
        from workbench.devices.cuda.compiling.cubin import have_same_code

        variant, settings = self._typed_variant(), self._settings(config, on_host=False)
        plain = variant.builds.get((arch, settings), lambda: variant.compiled(settings, arch)[0])
        code = variant.compiled(settings._replace(with_lines=True), arch)[0]
        exact = have_same_code(code.image, plain.image, code.symbol(adjoint))
        return MachineCode(code.image, code.symbol(adjoint), self.source, exact=exact)

    def fixed_code(self, arch: str, config: Config, adjoint: bool) -> FixedCode:
        from workbench.devices.cuda.compiling.cubin import resources

        variant, settings = self._typed_variant(), self._settings(config, on_host=False)
        code = variant.builds.get((arch, settings), lambda: variant.compiled(settings, arch)[0])
        assert variant.signatures
        slots = tuple((each.offset, each.size) for each in variant.signatures[adjoint].layout)
        registers, _, static = resources(code.image, symbol := code.symbol(adjoint))
        return FixedCode(
            Binary(code.image, symbol, slots), registers, static, code.shared_mem[adjoint]
        )

    def assembly(self, device: Device, arch: str, config: Config, adjoint: bool) -> Assembly:
        return self.cross_compile(arch, config, adjoint)

    def build(self, device: Device, config: Config, adjoint: bool, code: Code = None) -> Build:
        if adjoint and self.adjoint is None:
            raise ArgumentValueError(
                f"Kernel '{self.name}' has no backward kernel, since enable_backward is off."
            )
        if self.signatures is None:
            return self._typed_variant().build(device, config, adjoint)
        block, cluster, *_ = self._settings(config, on_host=False)
        if self._only_block not in (None, block):
            raise InvalidLaunchError(
                f"Kernel '{self.name}': Warp does not tell whether this launch was tiled, and so "
                f"whether its dim follows the block. Log it again with a block of {block}."
            )
        cap = whole_number(f"Kernel '{self.name}': max_blocks", config.kwargs.get("max_blocks", 0))
        made: WarpCode = code or self.code_for(device.compiler, config)
        load = partial(self._load, device, made, adjoint)
        function = self.builds.get((device.name, made.key, adjoint), load)
        ignored = _ignored(config, CompileSettings(block, cluster, None), function, device)
        return Build(
            function,
            function.signature,
            _SETTINGS - ignored.keys(),
            ignored,
            compiled_sizes=CompiledSizes(
                block, cluster, made.shared_mem[adjoint], cap, tiled=self._tiled
            ),
            specialized=frozenset(p.name for p in function.signature if layouts.is_id(p.type)),
            untimed=_UNTIMED if device.emulated else {},
        )

    def _load(self, device: Device, code: WarpCode, adjoint: bool) -> Function:
        assert self.signatures
        signature = self.signatures[adjoint]
        if not device.emulated:
            slots = tuple((each.offset, each.size) for each in signature.layout)
            return device.executor.load_binary(
                Binary(code.image, code.symbol(adjoint), slots), signature
            )
        entry = HostEntryPoint(code.image, code.symbol(adjoint, on_host=True))
        return HostFunction.of(partial(run_on_host, entry), signature, device.limits)

    def fingerprint(self) -> str:
        import warp

        known = self.source
        if self._latest or not self.declared.is_generic:
            variant = self._typed_variant()
            known = variant.module_hash + variant.options
        return hashlib.sha256(f"{warp.__version__} {known}".encode()).hexdigest()

    @property
    def fully_known(self) -> bool:
        return True


def _ignored(
    config: Config, used: CompileSettings, function: Function, device: Device
) -> dict[str, str]:
    given = config.settings()
    reasons = {"num_stages": "Warp has no stages", "ir_override": "Warp runs only its own code"}
    if WARP_SIZE * config.num_warps != used.block:
        reasons["num_warps"] = "block_dim is given, and comes first"
    if config.num_ctas != used.cluster:
        reasons["num_ctas"] = "cluster_dim is given, and comes first"
    if device.emulated:
        reasons["maxnreg"] = "the CPU device has no GPU registers"
    elif config.maxnreg and (function.registers or 0) > config.maxnreg:
        reasons["maxnreg"] = f"the kernel still uses {function.registers} registers"
    return {name: reason for name, reason in reasons.items() if name in given}
