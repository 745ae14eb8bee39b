"""Hooks the ways in which Triton launches. Importing this does not import Triton."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from workbench.interop.patches import wrapped
from workbench.interop.versions import require_tested

# Takes the original method, and then its object and arguments.
Wrapper = Callable[..., Any]


@contextmanager
def installed(run: Wrapper, time_config: Wrapper, make_runner: Wrapper) -> Iterator[None]:
    """Wrap a call at each decorator, an autotuner's trial, and `compiled_kernel[grid]`."""
    require_tested("triton")
    from triton.compiler import CompiledKernel
    from triton.runtime.autotuner import Autotuner, Heuristics
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    with ExitStack() as stack:
        for kind in (Autotuner, Heuristics, JITFunction, InterpretedFunction):
            stack.enter_context(wrapped(kind, "run", run))
        stack.enter_context(wrapped(Autotuner, "_bench", time_config))
        stack.enter_context(wrapped(CompiledKernel, "__getitem__", make_runner))
        yield


@contextmanager
def installed_in_any_version(run: Wrapper) -> Iterator[bool]:
    """Wrap only the innermost call, and give whether this version has one to wrap."""
    jit = getattr(sys.modules.get("triton.runtime.jit"), "JITFunction", None)
    interpreter = sys.modules.get("triton.runtime.interpreter")
    with ExitStack() as stack:
        for kind in (jit, getattr(interpreter, "InterpretedFunction", None)):
            if hasattr(kind, "run"):
                stack.enter_context(wrapped(kind, "run", run))
        yield hasattr(jit, "run")
