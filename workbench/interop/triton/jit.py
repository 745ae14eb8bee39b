"""Triton's jit functions, the decorators around them, and the binder of their arguments."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITCallable, JITFunction, create_function_from_signature


def is_jit(value: object) -> bool:
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return isinstance(value, (JITCallable, getattr(interpreter, "InterpretedFunction", ())))


def as_jit(function: Any) -> Any:
    """With TRITON_INTERPRET set, `triton.jit` makes something else, which cannot be compiled."""
    if isinstance(function, JITCallable):
        return function
    return JITFunction(function.fn, **function.kwargs)


def layers_of(source: Any) -> list[Any]:
    """Return the decorators' objects from the outside in. The last is the function."""
    wraps = isinstance(source, Autotuner | Heuristics)
    return [source, *layers_of(source.fn)] if wraps else [source]


def with_source(kind: Any, function: FunctionType, options: dict[str, Any], source: str) -> Any:
    """Return a jit function of the class `kind`, which compiles `source` in place of its own."""
    jit = kind(function, **options)
    jit._unsafe_update_src(source)
    return jit


def _backend() -> Any:
    return make_backend(GPUTarget("cuda", 90, 32))


def option_names() -> frozenset[str]:
    """Return the names of the compiler's options, such as `enable_fp_fusion`."""
    return frozenset(vars(_backend().parse_options({})))


def specializer_of(jit: Any) -> Callable[..., Any]:
    """Return a function from keyword arguments to each one's type and specialization."""
    bind = create_function_from_signature(jit.signature, jit.params, _backend())
    return lambda **arguments: bind(**arguments)[1]
