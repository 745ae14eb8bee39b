"""Calls an exercise's judge, and turns whatever goes wrong into words for the reader."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
import numbers
import traceback
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin

from workbench.errors import ArgumentTypeError, WorkbenchError
from workbench.model.results.run import Run
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.registry import registry
from workbench.support.text import brief, count
from workbench.teaching.function_code import lacks_return, returning_lines
from workbench.teaching.grading import noting_mistakes, quoted_lines

Judge = Callable[..., str | None]

# What the reader must give for a judge's parameter with this annotation.
_WANTED: dict[Any, tuple[Any, str]] = {
    Kernel: (Kernel, "a kernel. Run the cell that defines it, and give its name with no quotes"),
    Launch: (Launch, "a recorded launch"),
    Run: (Run, "a program's run, which `%%cuda --result NAME` keeps"),
    Callable: (Callable, "a function. Give its name, with no parentheses"),
    float: (numbers.Real, "a number"),
    int: (numbers.Integral, "a whole number"),
    str: (str, "text in quotes"),
}
# What the reader's function must return, where it is annotated as in `Callable[..., int]`.
_RESULTS = {int: "one number", float: "one number", bool: "True or False"}


class _WrongResultError(Exception):
    """Its text is the mistake."""


def mistake_in(judge: Judge, work: Sequence[Any]) -> str | None:
    """Return what is wrong with the work, or None."""
    signature = _signature(judge)
    if unfit := _wrong_kind(signature, work) or _out_of_date(work):
        return unfit
    annotations = (each.annotation for each in signature.parameters.values())
    checked = [_with_result_checked(each, next(annotations, None)) for each in work]
    try:
        with noting_mistakes() as noted:
            mistake = judge(*checked)
    except _WrongResultError as error:
        return str(error)
    except Exception as error:
        return _explained(error, work)
    if not isinstance(mistake, str | None):
        raise ArgumentTypeError(
            f"A judge must return what is wrong as text, or None, but gave {brief(mistake)}."
        )
    # Its author called `first_mistake`, and forgot to return the result.
    return noted[0] if noted and lacks_return(judge) else mistake


def _signature(judge: Judge) -> inspect.Signature:
    try:
        signature = inspect.signature(judge)
    except ValueError:
        return inspect.signature(lambda *work: None)
    with contextlib.suppress(NameError):
        signature = inspect.signature(judge, eval_str=True)
    return signature


def _wrong_kind(signature: inspect.Signature, work: Sequence[Any]) -> str | None:
    try:
        signature.bind(*work)
    except TypeError:
        wanted = [p.name for p in signature.parameters.values() if p.default is p.empty]
        return (
            f"This check takes {count(len(wanted), 'value')} ({', '.join(wanted)}), "
            f"but you gave {len(work)}."
        )
    for parameter, given in zip(signature.parameters.values(), work, strict=False):
        annotation = get_origin(parameter.annotation) or parameter.annotation
        kind, words = _WANTED.get(annotation, (object, ""))
        if not isinstance(given, kind):
            return f"You gave {brief(given)}, but this check takes {words}."
    return None


def _with_result_checked(function: Any, annotation: Any) -> Any:
    """A result of the wrong kind would otherwise fail in the judge, in words that mislead."""
    result_type = (*get_args(annotation), None, None)[1]
    if get_origin(annotation) is not Callable or result_type not in _RESULTS:
        return function
    returns = returning_lines(function)
    # A function may well return True in one branch, and nothing in the others.
    none_is_false = result_type is bool and returns != []

    @functools.wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        if isinstance(result, numbers.Real) or getattr(result, "shape", None) == ():
            return result
        if result is None and none_is_false:
            return result
        if result is None:
            raise _WrongResultError(_no_result(function))
        given = f"a whole {type(result).__name__}" if hasattr(result, "shape") else brief(result)
        quote = _quoted(inspect.unwrap(function).__code__.co_filename, returns) if returns else ""
        raise _WrongResultError(
            f"{_name_of(function)} gives {given}, but should give {_RESULTS[result_type]}.{quote}"
        )

    return checked


def _name_of(function: Any) -> str:
    name = getattr(function, "__name__", "")
    return f"`{name}`" if name.isidentifier() else "Your function"


def _no_result(function: Any) -> str:
    return f"{_name_of(function)} gives no result. Does it lack a `return`?"


def _out_of_date(work: Sequence[Any]) -> str | None:
    for each in work:
        kernels = [each.kernel if isinstance(each, Launch) else each]
        if isinstance(each, Run):
            kernels = [registry[name] for name in each.kernels if name in registry]
        for kernel in kernels:
            if isinstance(kernel, Kernel) and registry.latest_source_failed(kernel):
                return (
                    f"Your latest code for `{kernel.name}` did not compile, so there is nothing "
                    "new to check. Fix the error, and run its cell again."
                )
    return None


def _quoted(file: str, lines: Sequence[int]) -> str:
    return quoted_lines("".join(linecache.getlines(file)), lines)


def _explained(error: Exception, work: Sequence[Any]) -> str:
    functions = [each for each in work if inspect.isfunction(each)]
    files = {each.__code__.co_filename for each in functions}
    frames = list(traceback.walk_tb(error.__traceback__))
    called = any(frame.f_code is each.__code__ for frame, _ in frames for each in functions)
    if called:
        file, line = next(
            (frame.f_code.co_filename, line)
            for frame, line in reversed(frames)
            if frame.f_code.co_filename in files
        )
        return f"Your code stopped at line {line}. {_reason(error)}{_quoted(file, [line])}"
    if isinstance(error, WorkbenchError):
        return str(error)
    if isinstance(error, AssertionError):
        return str(error).strip() or "It does not pass this exercise's test."
    for function in filter(lacks_return, functions):
        return _no_result(function)
    return f"The check could not use what you gave it. {_reason(error)}"


def _reason(error: Exception) -> str:
    if isinstance(error, WorkbenchError):
        return str(error)
    if isinstance(error, KeyError) and error.args:
        return f"There is nothing named {error.args[0]!r} where it looked for that."
    return f"Python says: {str(error).rstrip('.') or type(error).__name__}."
