"""The program that compiles Triton kernels, each in a child of its own."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import signal
import socket
import sys
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any, NoReturn

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompilationError, make_backend
from triton.runtime.cache import triton_key

from workbench.languages.triton import scripts
from workbench.languages.triton.compiling import CompileRequest, TritonBinary
from workbench.languages.triton.forms import map_leaves

STAGES = ("ttir", "ttgir", "llir", "ptx")


def serve(descriptor: int) -> None:
    control = socket.socket(fileno=descriptor)
    _warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while request := socket.recv_fds(control, 1, 2)[1]:
        if not os.fork():
            control.close()
            _answer(*request)
        for each in request:
            os.close(each)


def _warm_up() -> None:
    """Do once what every child would do."""
    hashing = threading.Thread(target=triton_key)
    hashing.start()
    import triton.compiler.code_generator
    import triton.language.extra.cuda  # noqa: F401

    import workbench.devices.cuda.compiling.cubin  # noqa: F401

    backend = make_backend(_target("sm_90"))
    backend.hash()
    backend.parse_options({}).hash()
    hashing.join()


def _target(arch: str) -> Any:
    return GPUTarget("cuda", int(arch.removeprefix("sm_").rstrip("af")), 32)


def _answer(descriptor: int, log: int) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Triton prints all the PTX of a kernel that ptxas refuses.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(log, 2)
        channel = socket.socket(fileno=descriptor)
        order, environment, sys.path[:] = pickle.load(channel.makefile("rb"))
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        threading.Thread(target=_end_when_closed, args=(channel,), daemon=True).start()
        channel.sendall(pickle.dumps(_outcome(order)))
        channel.shutdown(socket.SHUT_WR)
    finally:
        os._exit(0)


def _end_when_closed(channel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        channel.recv(1)
    os.killpg(0, signal.SIGKILL)


def _outcome(order: CompileRequest) -> TritonBinary | str:
    try:
        return _compile(order, Path(os.environ["TMPDIR"]))
    except Exception as error:
        return _explained(error)


def _compile(order: CompileRequest, folder: Path) -> TritonBinary:
    function, (form, constexprs, options) = pickle.loads(order.script), pickle.loads(order.call)
    # Triton's own key for its cache misses a constant that is read from a module.
    function.hash = function.cache_key + order.digest
    if order.override:
        # Triton's cache knows an override by its path alone, so each gets a new one.
        file = folder / Path(order.override.path).name.lower()
        file.write_bytes(order.override.image)
        options["ir_override"] = str(file)
    options.setdefault("debug", bool(function.debug or triton.knobs.runtime.debug))
    both = {name: ("constexpr", value) for name, value in constexprs.items()}
    for name, tree in form:
        both[name] = map_leaves(tree, lambda x: x.type), map_leaves(tree, lambda x: x.fact)
    specialization = [both[name] for name in function.arg_names]
    facts = {name: both[name][1] for name in function.arg_names}
    target = _target(order.arch)
    parsed, *about = function._pack_args(make_backend(target), options, facts, specialization, {})
    kernel = triton.compile(ASTSource(function, *about), target, vars(parsed))
    stages = tuple((name, kernel.asm[name]) for name in STAGES if name in kernel.asm)
    return TritonBinary.of(kernel)._replace(stages=stages)


def _explained(error: BaseException) -> str:
    """Triton wraps an error once for each call that led to it. Each quotes its own line."""
    parts: list[str] = []
    cause: Any = error
    while cause:
        ours = isinstance(cause, CompilationError)
        text = str(cause) if ours else "".join(traceback.format_exception_only(cause))
        if ours and (place := scripts.places.get(cause.src)) and hasattr(cause.node, "lineno"):
            # Triton counts lines from the `def`.
            line = place[1] + cause.node.lineno - 1
            text = re.sub(r"^at \d+:\d+:", f"In '{place[0]}', at line {line}:", text)
        parts.append(text.strip())
        cause = cause.__cause__
    return "\n\n".join(dict.fromkeys(parts))
