"""Tells apart the bounds, the forward half and the adjoint half of a CUDA C++ signature."""

from __future__ import annotations

from dataclasses import replace

from workbench.errors import ArgumentTypeError
from workbench.model.launch.signature import Parameter, Signature
from workbench.model.launch.types import Array, Struct


def mark_bounds(name: str, signature: Signature) -> Signature:
    layout = list(signature.layout)
    for position, parameter in enumerate(layout):
        if not _is_bounds(parameter):
            continue
        if position:
            raise ArgumentTypeError(
                f"Kernel '{name}' takes wb::bounds as parameter {position + 1}. Put it first."
            )
        rank = parameter.size // 8 - 1
        spelt = replace(parameter.type, name=f"wb::bounds<{rank}>")
        layout[0] = replace(parameter, type=spelt, half="bounds")
    return Signature(tuple(layout))


def _is_bounds(parameter: Parameter) -> bool:
    ctype = parameter.type
    return (
        isinstance(ctype, Struct)
        and ctype.tag in ("bounds", "wb::bounds")
        and [member.name for member in ctype.members] == ["shape", "size"]
        and isinstance(ctype.members[0].type, Array)
    )


def mark_adjoint(name: str, forward: Signature, backward: Signature) -> Signature:
    """The backward kernel repeats the forward parameters. Whatever follows is the adjoint half."""
    shared = len(forward.layout)
    repeated = [each.type for each in backward.layout[:shared]]
    if repeated != [each.type for each in forward.layout] or len(backward.layout) == shared:
        raise ArgumentTypeError(
            f"The adjoint kernel '{name}' must take the forward parameters {forward} and then "
            f"their adjoints, but it takes {backward}."
        )
    adjoints = (replace(each, half="adjoint") for each in backward.layout[shared:])
    return Signature((*backward.layout[:shared], *adjoints))
