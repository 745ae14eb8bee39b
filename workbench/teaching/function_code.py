"""What the code of a judge, or of a reader's function, shows before it runs."""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
import re
import textwrap
from types import FunctionType
from typing import Any

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.support.text import brief

# What these compute must still be compared with something.
_NO_JUDGES = {"builtins", "cupy", "math", "numpy", "torch", "workbench"}
_JUDGES = re.compile(r"assert|first_mistake")


def require_judge(judge: Any) -> None:
    """Refuse what is no function, or is one that would pass everybody."""
    if not callable(judge):
        raise ArgumentTypeError(f"judge must be a function, but got {brief(judge)}.")
    if not inspect.isfunction(judge) or hasattr(judge, "__wrapped__"):
        return
    if (names := inspect.signature(judge).parameters) and _used(judge).isdisjoint(names):
        raise ArgumentValueError(
            f"The judge never uses its parameter '{next(iter(names))}', so it would give every "
            "reader the same result."
        )
    if lacks_return(judge) and not _may_fail_work(judge):
        raise ArgumentValueError(
            "The judge never returns a mistake or asserts anything, so it would pass wrong "
            "results. Return what is wrong as text, as `first_mistake` gives it."
        )


def _used(function: FunctionType) -> set[str]:
    used = set(function.__code__.co_cellvars)
    for each in dis.get_instructions(function):
        if "LOAD_FAST" in each.opname:
            # From Python 3.13, one instruction may name two variables.
            used.update(each.argval if isinstance(each.argval, tuple) else [each.argval])
    return used


def _may_fail_work(judge: FunctionType) -> bool:
    """Whether it asserts or raises, or uses anything of its author's own that might."""
    nodes = _nodes(judge) or []
    if any(
        isinstance(each, ast.Assert | ast.Raise | ast.Import | ast.ImportFrom) for each in nodes
    ):
        return True
    if any(_JUDGES.match(getattr(each, "attr", getattr(each, "id", ""))) for each in nodes):
        return True
    names = [each for each in nodes if isinstance(each, ast.Name)]
    own = {each.id for each in names if isinstance(each.ctx, ast.Store)}
    outside = {each.id for each in names} - {*own, *judge.__code__.co_varnames, *vars(builtins)}
    # What is not defined yet, or is local to an enclosing function, could be anything.
    return any(
        _package_of(judge.__globals__.get(name, judge)) not in _NO_JUDGES for name in outside
    )


def _package_of(value: Any) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return str(name or type(value).__module__).partition(".")[0]


def _nodes(function: Any) -> list[ast.AST] | None:
    """Return all that is in the body of a `def`, if it has source."""
    if not inspect.isfunction(function) or function.__name__ == "<lambda>":
        return None
    try:
        lines, first = inspect.getsourcelines(function)
        tree: Any = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    except (OSError, SyntaxError):
        return None
    return [node for statement in tree.body[0].body for node in ast.walk(statement)]


def returning_lines(function: Any) -> list[int] | None:
    """Return the lines at which a `def` returns something other than None, if it has source."""
    if (nodes := _nodes(function)) is None:
        return None
    returns = (node for node in nodes if isinstance(node, ast.Return))
    return sorted(n.lineno for n in returns if n.value and ast.unparse(n.value) != "None")


def lacks_return(function: Any) -> bool:
    return returning_lines(function) == []
