"""Asks another process to compile, since Triton ends its own on IR that it cannot read.

One server imports Triton, and forks for each request. So requests run side by side, and none pays
for starting up.
"""

from __future__ import annotations

import atexit
import os
import pickle
import re
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from workbench.devices.compiling.program import LONGEST_REPORT, Override, shortened
from workbench.errors import CompileError
from workbench.support import interrupts
from workbench.support.fork_safety import new_lock

_PROGRAM = (
    "import sys; control, *sys.path[:] = sys.argv[1:]; "
    "from workbench.languages.triton.server import serve; serve(int(control))"
)


class CompileRequest(NamedTuple):
    """`script` holds the function, and `call` its form, its constexprs and the options."""

    script: bytes
    digest: str
    call: bytes
    arch: str
    override: Override | None


class TritonBinary(NamedTuple):
    """`shared_mem` and `scratch` are bytes a block. `key` is Triton's hash of all its inputs."""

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
    stages: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, kernel: Any) -> TritonBinary:
        """Describe one of Triton's `CompiledKernel`s."""
        from workbench.devices.cuda.compiling.cubin import resources

        facts, cubin = kernel.metadata, kernel.asm["cubin"]
        used = resources(cubin, facts.name)
        sizes = facts.num_warps, facts.num_ctas, facts.shared, facts.global_scratch_size
        cooperative = bool(facts.launch_cooperative_grid)
        ptx = kernel.asm.get("ptx", "")
        products = bool(re.search(r"wgmma\.mma_async\S*\.e[45]m[23]", ptx)), ".tf32" in ptx
        return cls(kernel.hash, cubin, facts.name, *sizes, cooperative, *used[:2], *products)


class _Server:
    """It also ends if this process is killed, since its socket then closes."""

    def __init__(self) -> None:
        self.control, theirs = socket.socketpair()
        self.log, self.owner = tempfile.TemporaryFile(), os.getpid()  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *_path()],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                env=_environment() | {"OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        atexit.register(self._stop)

    def _stop(self) -> None:
        self.control.close()
        self.log.close()
        if self.owner == os.getpid():
            self.process.kill()
            self.process.wait()


_server: _Server | None = None
_starting = new_lock()


def _path() -> list[str]:
    return [*(os.path.abspath(each) for each in sys.path), str(Path(__file__).parents[3])]


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}


def start() -> _Server:
    """Return the server, which may still be starting."""
    global _server
    with _starting:
        if _server is None or _server.owner != os.getpid() or _server.process.poll() is not None:
            _server = _Server()
        return _server


def compile_order(
    name: str, order: CompileRequest, cancelled: threading.Event | None = None
) -> TritonBinary:
    """Closing the socket, as an interrupt or `cancelled` does, ends the compile."""
    server, (ours, theirs), chunks = start(), socket.socketpair(), list[bytes]()
    # A child that is killed cannot clear up, so its temporary files go in a folder of ours.
    scratch = tempfile.TemporaryDirectory(prefix="workbench-", ignore_cleanup_errors=True)
    with scratch as folder, ours, tempfile.TemporaryFile() as log:
        with suppress(ConnectionError):
            with theirs:
                socket.send_fds(server.control, [b"."], [theirs.fileno(), log.fileno()])
            ours.sendall(pickle.dumps((order, _environment() | {"TMPDIR": folder}, _path())))
            ours.settimeout(interrupts.POLL)
            while not (cancelled and cancelled.is_set()) and chunks[-1:] != [b""]:
                interrupts.check()
                with suppress(TimeoutError):
                    chunks.append(ours.recv(1 << 20))
        try:
            answer = pickle.loads(b"".join(chunks))
        except (EOFError, pickle.UnpicklingError):
            answer = "Triton's compiler stopped."
        if isinstance(answer, TritonBinary):
            return answer
        words = _text(log) or (_text(server.log) if server.process.poll() is not None else "")
    report = shortened(f"{answer}\n\n{words}")
    edited = f" with ir_override '{order.override.path}'" if order.override else ""
    raise CompileError(f"'{name}' did not compile{edited}. {report}")


def _text(log: Any) -> str:
    log.seek(0)
    return str(log.read(2 * LONGEST_REPORT).decode(errors="replace"))
