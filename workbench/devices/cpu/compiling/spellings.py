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
_LIST = re.compile(r"((?:^|,)\s*)(\{[^{}]*\})(?=\s*(?:,|$))")


def for_clang(text: str) -> str:
    """Visual Studio's formatter writes a launch as `k << <1, 2 >> > ()`.

    A size may also be a list in braces, as in `k<<<1, {8, 8}>>>()`.
    """

    def joined(match: re.Match[str]) -> str:
        if match["sizes"] is None:
            return match[0]
        sizes = _LIST.sub(r"\1dim3\2", match["sizes"])
        return f"<<<{match['before'] or ''}{sizes}{match['after']}>>>"

    return _LAUNCH_OR_TEXT.sub(joined, text)
