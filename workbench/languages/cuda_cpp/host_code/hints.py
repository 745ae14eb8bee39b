"""Tells the user when an error comes from something that was left out."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path

from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.device_code import DeviceCode
from workbench.languages.cuda_cpp.host_code.missing import MARK
from workbench.languages.cuda_cpp.host_code.survey import Survey
from workbench.languages.cuda_cpp.host_code.tokens import TYPE_WORDS
from workbench.languages.cuda_cpp.source import without_comments

_LACKING = re.compile(
    r"is undefined|undeclared identifier|unknown type name|no (?:member|type|template) named"
    r"|has no member|must be a (?:class or )?namespace name|not a (?:template|type name)"
    r"|expected namespace name|incomplete type"
)
# Headers that are often forgotten, and the names that they give.
_FORGOTTEN = {
    "cuda_fp16.h": r"(?:__)?half2?|__\w*2half2?(?:_r[nzud])?|__half2\w+",
    "cuda_bf16.h": r"\w*bfloat16\w*",
    "cuda_fp8.h": r"__nv_fp8\w+",
    "math_constants.h": r"CUDART_[A-Z\d_]+_F|CUDART_(?:INF|NAN|PI)",
    "cstdint": r"u?int(?:8|16|32|64|ptr)_t|U?INT(?:8|16|32|64)_M(?:IN|AX)",
    "limits": r"numeric_limits",
    "cooperative_groups.h": r"cooperative_groups",
    "mma.h": r"nvcuda",
    "cub/cub.cuh": r"cub",
    "curand_kernel.h": r"curand(?:State\w*|_init)",
}
_ADVICE = {
    "variable": "is a host variable, which device code cannot use. Make it constexpr, or a "
    "parameter of the kernel.",
    "function": "is a host function, which device code cannot call. Mark it __host__ __device__, "
    "or __global__ if it is a kernel.",
}
_MOST_LISTED = 8


def about_host_code(found: Survey, error: str) -> str:
    """`error` is the first line of the compiler's first error."""
    message = error.partition("error")[2]
    quoted = re.findall(r"""["']([^"']*)["']""", message)
    names = {word for text in quoted for word in re.findall(r"\w+", text)}
    for file in found.files:
        for each in (m for top in file.declarations for m in top.with_members() if m.is_host):
            name = next((name for name in each.names if name in names), None)
            if name and (advice := _advice(each, message)) and each.owner in {"", *names}:
                line = file.text.count("\n", 0, each.start) + 1
                subject = "The constructor of " if name == each.owner else ""
                return f"{subject}'{name}' at line {line} of {file.name} {advice}"
    return ""


def _advice(host: Declaration, message: str) -> str:
    if host.names == [host.owner]:
        advice = "is host code, which device code cannot call. Mark it __host__ __device__."
        return advice if re.search("constructor|conversion|initializ", message) else ""
    if not _LACKING.search(message):
        return ""
    if host.needs:
        return f"needs {host.needs}, which only host code can use."
    return _ADVICE.get(host.kind, "")


def about_forgotten_header(error: str, texts: Sequence[str]) -> str:
    """Name the standard header of a name that is lacking, unless one of the `texts` includes it."""
    quoted = re.search(r"""["'](\w+)["']""", error) if _LACKING.search(error) else None
    for header, names in _FORGOTTEN.items():
        if quoted and re.fullmatch(names, quoted[1]) and not any(f"{header}>" in t for t in texts):
            return f"'{quoted[1]}' is declared in <{header}>. Add: #include <{header}>"
    return ""


def about_headers(code: DeviceCode, error: str, library: Sequence[Path]) -> tuple[str, bool]:
    """Name the headers that the compiler did not get, and tell whether one is the user's own.

    `library` has the folders of the compiler's own headers.
    """
    absent = [
        each for each in code.optional if not any(os.path.isfile(f / each.name) for f in library)
    ]
    omitted = code.omitted
    if not _LACKING.search(error):
        # The user's own header may hold anything, such as an operator or an overload.
        absent, omitted = [each for each in absent if each.unknown], ()
    lines = [
        f"    {each.spelled}, at line {each.line} of {each.filename}, {fate}"
        for group, fate in ((absent, "was not found"), (omitted, "was left out as host code"))
        for each in group[:_MOST_LISTED]
    ]
    if not lines:
        return "", False
    heading = "If the code needs one of these headers, the compiler did not get it:"
    return "\n".join([heading, *lines]), any(each.unknown for each in absent)


def about_missing_header(code: DeviceCode, error: str, given: Collection[str]) -> str:
    """Explain an error that a `Stake` has raised. `given` are the macros that the user settled."""
    if not (marked := re.search(MARK + r"(\d+)", error)) or int(marked[1]) >= len(code.stakes):
        return ""
    include, reason, macros = code.stakes[int(marked[1])]
    advice = "If it serves only host code, take the #include out"
    if not reason:
        names = [name for name in macros if name not in given][:_MOST_LISTED] or [*macros]
        reason = f"it may set {', '.join(names)}, on which device code depends"
        advice += f", or say what each macro is: defines={{'{names[0]}': ...}}, or "
        advice += f"options=['-U{names[0]}'] for one that is not defined"
    return (
        f"The header {include.spelled}, at line {include.line} of {include.filename}, was not "
        f"found, and {reason}. Check its name, or give its folder with options=['-I...']. {advice}."
    )


def template_parameters(function: Declaration) -> str:
    """List the names of a template's parameters, up to the first that has a default."""
    texts, names, depth = [token.text for token in function.tokens], list[str](), 0
    for before, text in pairwise(texts):
        if depth == 1 and text == "=":
            break
        if depth == 1 and text in (",", ">") and before != "<":
            names.append("..." if before in (*TYPE_WORDS, "class", "typename") else before)
        if not (depth := depth + (text == "<") - (text == ">")):
            break
    return ", ".join(names)


def launched_instances(source: str, name: str) -> list[str]:
    """Return the instances of a template that the source launches, such as `reduce<256>`."""
    launch = rf"\b{re.escape(name.rpartition('::')[2])}\s*(<[^;{{}}]{{0,500}}?>)\s*<<\s*<"
    arguments = (" ".join(each.split()) for each in re.findall(launch, without_comments(source)))
    return [name + each for each in dict.fromkeys(arguments)][:_MOST_LISTED]
