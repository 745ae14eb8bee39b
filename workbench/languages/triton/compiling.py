"""Asks another process to compile, since Triton ends its own on IR that it cannot read.

One server imports Triton, and forks for each request. So requests run side by side, and none pays
for starting up. Where there is no `fork`, each request starts a new process.
"""

from __future__ import annotations

import os
import re
import tempfile
import threading
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

from workbench.devices.compiling.logs import LONGEST_REPORT, shortened
from workbench.devices.compiling.program import Override
from workbench.errors import CompileError
from workbench.languages.build import MATRIX_INSTRUCTION
from workbench.subprocesses.parent_side import ForkServer, ProcessEndedError, Subprocess
from workbench.support import interrupts

_PROGRAM = "workbench.languages.triton.server"
_server = ForkServer(f"{_PROGRAM}:warm_up")


class CompileRequest(NamedTuple):
    """`script` holds the function, and `call` its form, its constexprs and the options."""

    script: bytes
    digest: str
    call: bytes
    arch: str
    override: Override | None


class TritonBinary(NamedTuple):
    """`shared_mem` and `scratch` are bytes per block. `key` is Triton's hash of all its inputs.

    `slots` are the offset and size of each parameter. `tensor_maps` has what the compiler chose for
    each `TensorDescriptor`, on a GPU that has TMA.
    """

    key: str
    cubin: bytes
    symbol: str
    warps: int
    ctas: int
    shared_mem: int
    scratch: int
    cooperative: bool
    registers: int | None
    spills: int | None
    float8_wgmma: bool
    tf32: bool
    tensor_cores: bool
    slots: tuple[tuple[int, int], ...]
    tensor_maps: tuple[dict[str, Any], ...]
    stages: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, kernel: Any) -> TritonBinary:
        """Describe one of Triton's `CompiledKernel`s."""
        from workbench.devices.cuda.compiling.cubin import parameter_slots, resources

        metadata, cubin = kernel.metadata, kernel.asm["cubin"]
        used = resources(cubin, metadata.name)
        sizes = metadata.num_warps, metadata.num_ctas, metadata.shared, metadata.global_scratch_size
        cooperative = bool(metadata.launch_cooperative_grid)
        ptx = kernel.asm.get("ptx", "")
        products = (
            bool(re.search(r"wgmma\.mma_async\S*\.e[45]m[23]", ptx)),
            ".tf32" in ptx,
            bool(MATRIX_INSTRUCTION.search(ptx)),
        )
        maps = getattr(metadata, "tensordesc_meta", None) or ()
        layout = parameter_slots(cubin, metadata.name), tuple(maps)
        details = *sizes, cooperative, *used[:2], *products, *layout
        return cls(kernel.hash, cubin, metadata.name, *details)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}


def start() -> None:
    """Begin to start the server, so that it is ready for the first compile."""
    _server.start(_environment())


def compile_order(
    name: str, order: CompileRequest, cancelled: threading.Event | None = None
) -> TritonBinary:
    """An interrupt ends the compile, and so does setting `cancelled`."""
    with (
        interrupts.stopped_by(cancelled) if cancelled else nullcontext(),
        # A child that is killed cannot clear up, so its temporary files go in a folder of ours.
        tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True) as folder,
    ):
        environment = _environment() | {"TMPDIR": folder}
        child = Subprocess(f"{_PROGRAM}:serve", environment=environment, server=_server)
        with closing(child):
            child.send(order)
            try:
                answer = child.receive()
            except ProcessEndedError:
                answer = "Triton's compiler stopped."
            if isinstance(answer, TritonBinary):
                return answer
            report = shortened(f"{answer}\n\n{child.log(2 * LONGEST_REPORT)}")
    edited = f" with ir_override '{order.override.path}'" if order.override else ""
    raise CompileError(f"'{name}' did not compile{edited}. {report}")
