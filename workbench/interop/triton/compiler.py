"""The one step of compiling a Triton kernel that Triton has no public function for."""

from __future__ import annotations

from typing import Any

from workbench.interop.versions import untested


def pack_arguments(
    function: Any, backend: Any, options: dict[str, Any], specialization: dict[str, tuple[Any, Any]]
) -> tuple[Any, ...]:
    """Return the parsed options, and then the signature, constexprs and attributes of `ASTSource`.

    `specialization` has, in the order of the parameters, each one's type and what is known of its
    value.
    """
    values = {name: value for name, (_, value) in specialization.items()}
    try:
        return tuple(function._pack_args(backend, options, values, [*specialization.values()], {}))
    except (AttributeError, TypeError) as error:
        if reason := untested("triton"):
            error.add_note(reason)
        raise
