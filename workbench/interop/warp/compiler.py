"""Has Warp compile one kernel by itself, with sizes of our choosing."""

from __future__ import annotations

import copy
import json
from pathlib import Path
from typing import Any, NamedTuple

from workbench.errors import CompileError
from workbench.interop.versions import require_tested

# This much of its hash is in a compiled kernel's name.
_HASH_DIGITS = 8


class CompileSettings(NamedTuple):
    """The settings that Warp compiles into the code."""

    block: int
    cluster: int
    max_registers: int | None
    with_lines: bool = False


class WarpCode(NamedTuple):
    """A cubin, PTX or host object. `shared_mem` is the forward kernel's, and the backward one's."""

    key: str
    image: bytes
    name: str
    shared_mem: tuple[int, int]

    def symbol(self, adjoint: bool, on_host: bool = False) -> str:
        return (
            f"{self.name}_{'cpu' if on_host else 'cuda_kernel'}_{'back' if adjoint else 'for'}ward"
        )

    @classmethod
    def of(cls, path: Path, name: str, meta: dict[str, int]) -> WarpCode:
        code = cls(f"{path.name} {name}", path.read_bytes(), name, (0, 0))
        forward, backward = (
            meta.get(f"{code.symbol(each)}_smem_bytes", 0) for each in (False, True)
        )
        return code._replace(shared_mem=(forward, backward))


def compiled(
    kernel: Any, settings: CompileSettings, arch: str | None, ptx: bool = False
) -> tuple[WarpCode, str]:
    """Return the code for `arch`, or with None for the host, and the C++ that it was made from."""
    import warp

    warp.init()
    clone = _in_own_module(kernel, settings)
    module, block = clone.module, settings.block
    number = None if arch is None else int(arch.removeprefix("sm_").rstrip("af"))
    try:
        stem = module.get_module_identifier(block)
        folder = Path(warp.config.kernel_cache_dir, stem)
        suffix = "cpp" if arch is None else "cu"
        if arch is None:
            name = module._get_compile_output_name(warp.get_device("cpu"), block_dim=block)
        else:
            name = module._get_compile_output_name(None, number, "", ptx, block_dim=block)
        host = warp.get_device("cpu") if arch is None else None
        module._compile(host, folder, name, number, options=module.resolved_options[block])
        meta = json.loads((folder / module._get_meta_name(block)).read_bytes())
        mangled = clone.get_mangled_name(kernel_hash=module.hashers[block].kernel_hashes[clone])
        source = (folder / f"{stem}.{suffix}").read_text(encoding="utf-8")
        return WarpCode.of(folder / name, mangled, meta), source
    except Exception as error:
        raise _failure(kernel, error) from None
    finally:
        module._detach_references()


def current_hash(kernel: Any) -> str:
    """Return Warp's hash of the kernel with the functions and constants that it now refers to."""
    clone = _in_own_module(kernel)
    try:
        clone.module.get_module_hash()
        return str(clone.hash.hex()[:_HASH_DIGITS])
    except Exception as error:
        raise _failure(kernel, error) from None
    finally:
        clone.module._detach_references()


def overload(generic: Any, values: list[Any]) -> Any:
    """Return a generic kernel's overload for these values, without adding it to that kernel.

    One that was added, and did not compile, would break the user's module.
    """
    clone = _in_own_module(generic)
    clone.module._detach_references()
    return clone._add_normalized_overload(clone.infer_argument_types(values))


def _failure(kernel: Any, error: Exception) -> CompileError:
    reason = error.args[0] if isinstance(error, KeyError) and error.args else error
    return CompileError(f"'{kernel.func.__name__}' did not compile. {reason}")


def _in_own_module(kernel: Any, settings: CompileSettings | None = None) -> Any:
    """Return a copy. It shares the parsed source, where `wp.static` has its declared values."""
    import warp

    require_tested("warp")
    clone = copy.copy(kernel)
    clone.module = warp.Module(f"workbench_{kernel.func.__name__}")
    clone.module.options = kernel.module.options | {"strip_hash": False}
    if settings:
        clone.module.options["block_dim"] = settings.block
        clone.options = kernel.options | {"cluster_dim": settings.cluster}
        if settings.with_lines:
            clone.module.options["lineinfo"] = True
        if settings.max_registers:
            clone.options["cuda_max_registers"] = settings.max_registers
    clone.generic_parent, clone.overloads, clone.hash = None, {}, None
    clone.module.register_kernel(clone)
    return clone
