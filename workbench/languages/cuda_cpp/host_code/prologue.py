"""What goes before a source: the names that nvcc, or a host header, would have brought along."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from itertools import pairwise

from workbench.devices.compiling.headers import STANDARD_HEADERS
from workbench.languages.cuda_cpp.host_code.survey import Survey
from workbench.languages.cuda_cpp.host_code.tokens import TYPE_WORDS, words

# Headers, and the names that they give.
_IMPLIED = {
    "cstdint": r"u?int(?:\d+|ptr)_t|U?INT\d+_M(?:IN|AX)|U?INT(?:\d+|MAX)_C|SIZE_MAX",
    "mixed_math.h": r"a?(?:cos|sin|tan)h?|atan2|cbrt|ceil|copysign|erfc?|exp(?:2|m1)?|fabs|fdim"
    r"|floor|fm(?:a|ax|in|od)|hypot|i?logb|is(?:finite|inf|nan)|ldexp|[lt]gamma|l{0,2}r(?:int|ound)"
    r"|log(?:10|1p|2)?|nearbyint|nextafter|pow|remainder|scalbn|signbit|sqrt|trunc",
    "host_typedefs.h": r"ssize_t|ushort|ulong",
    "cuda_fp16.h": r"__half2?|__float2half\w*",
    "cuda_bf16.h": r"__nv_bfloat162?",
    "cuComplex.h": r"cu(?:Float|Double)?Complex",
}
# These count only beside the name of one of PyTorch's namespaces.
_TORCH_SPACES = frozenset({"at", "c10", "torch"})
_TORCH_FLOAT8 = frozenset({"Float8_e4m3fn", "Float8_e5m2"})
_TORCH_TYPES = _TORCH_FLOAT8 | {"Half", "BFloat16", "opmath_type", "acc_type"}
TORCH_NAMES = _TORCH_SPACES | _TORCH_TYPES
_STD = ("cmath", "cstddef", "algorithm", "limits", "type_traits", "utility")
# Macros that NVRTC lacks and nvcc has from GCC. Both devices have Linux's sizes of types, but for a
# GPU under Windows, where NVRTC does not define __LP64__.
_FROM_GCC = {
    "__LP64__": dict.fromkeys(("__linux__", "__linux", "__unix__"), "1"),
    "__CUDACC_RTC__": {"__asm__": "asm", "__asm": "asm", "__volatile": "volatile"},
}


@cache
def standard_macros() -> dict[str, str]:
    """Return the lines that define each constant, such as FLT_MAX, that needs no #include."""
    headers = ("float.h", "limits.h", "math.h", "stdlib.h")
    text = "".join((STANDARD_HEADERS / name).read_text("utf-8") for name in headers)
    found = re.finditer(r"(?ms)^#ifndef (\w+)\n(.*?)^#endif|^(#define (\w+) .*?\n)", text)
    return {each[1] or each[4]: each[2] or each[3] for each in found}


def implied(found: Survey, used: set[str]) -> str:
    """Return the lines that give device code what it takes for granted. `used` are its names."""
    own = {*found.declared, *found.macro_uses}
    if found.whole:
        headers = [*_headers(used, own), *(_STD if "std" in used else ())]
    else:
        # Nothing is left out of such a source, so all of its words count.
        in_code = (words(file.reading.tokens) for file in found.files)
        used = used.union(*found.macro_uses.values(), *in_code)
        # A library's header may have integer types of its own.
        is_alone = all(each.name != "include" for each in found.files[0].reading.directives)
        headers = [name for name in _headers(used, own) if is_alone and name == "cstdint"]
    # A function of the source's own may be named `at`.
    spaces = _TORCH_SPACES if (own - found.namespaces).isdisjoint(_TORCH_SPACES) else ()
    if used.intersection(spaces) and used & _TORCH_TYPES and not _declares_torch_types(found):
        headers.append("torch_float8.h" if used & _TORCH_FLOAT8 else "torch_types.h")
    macros = _from_gcc(found) + _constants(found, used - own)
    return macros + "".join(map(_include, headers))


def _declares_torch_types(found: Survey) -> bool:
    """A source may have PyTorch's own headers, or stand-ins for them."""
    is_declared = any(name in found.declared for name in ("Half", *_TORCH_FLOAT8))
    return is_declared and not found.namespaces.isdisjoint(_TORCH_SPACES)


def _include(name: str) -> str:
    line = f"#include <{name}>\n"
    is_ours = (STANDARD_HEADERS / name).is_file()
    return line if is_ours else f"#if __has_include(<{name}>)\n{line}#endif\n"


def _headers(used: Collection[str], own: Collection[str]) -> list[str]:
    return [
        header
        for header, pattern in _IMPLIED.items()
        if any(map(re.compile(pattern).fullmatch, used))
        and not any(map(re.compile(pattern).fullmatch, own))
    ]


def _constants(found: Survey, used: set[str]) -> str:
    """Each is defined by itself, since a source that needs INFINITY may declare its own M_PI."""
    lines = standard_macros()
    names = used & lines.keys()
    for file in found.files if names else ():
        for before, token in pairwise(each.text for each in file.reading.tokens):
            names.discard(before if token == "=" else token if before in TYPE_WORDS else "")
    names |= {word for name in names for word in re.findall(r"\w+", lines[name]) if word in lines}
    return "".join(f"#ifndef {n}\n{lines[n]}#endif\n" for n in sorted(names))


def _from_gcc(found: Survey) -> str:
    """A whole file may stop with an #error unless it is told of an operating system."""
    return "".join(
        f"#if defined({condition}) && !defined({name})\n#define {name} {value}\n#endif\n"
        for condition, macros in _FROM_GCC.items()
        if found.whole or condition != "__LP64__"
        for name, value in macros.items()
        if any(name in file.text and re.search(rf"\b{name}\b", file.text) for file in found.files)
    )
