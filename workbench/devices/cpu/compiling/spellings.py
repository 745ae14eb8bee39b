"""Respells launches that nvcc takes and clang refuses. Lines keep their numbers."""

from __future__ import annotations

import re

_LAUNCH_OR_TEXT = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|R"(\w*)\(.*?(?:\)\1"|\Z)"""
    r"""|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'"""
    r"|\boperator\s*<<"
    r"|<<(?P<before>\s++)?<(?P<sizes>(?:(?!>>>)[^;]){0,1000}?)>>(?P<after>\s*+)>"
    # After a plain `<<<`, a `>> >` may only close templates, unless the arguments follow.
    r"(?(before)|(?=\s*\())",
    re.DOTALL,
)


def for_clang(text: str) -> str:
    """Visual Studio's formatter writes a launch as `k << <1, 2 >> > ()`.

    A size may also be a list in braces, as in `k<<<1, {8, 8}>>>()`.
    """

    def joined(match: re.Match[str]) -> str:
        if match["sizes"] is None:
            return match[0]
        sizes = _with_dim3(match["sizes"])
        return f"<<<{match['before'] or ''}{sizes}{match['after']}>>>"

    return _LAUNCH_OR_TEXT.sub(joined, text)


def _with_dim3(sizes: str) -> str:
    written, depth = "", 0
    for each in sizes:
        if each == "{" and not depth and written.rstrip()[-1:] in ("", ","):
            written += "dim3"
        written += each
        depth += (each in "({[") - (each in ")}]")
    return written
