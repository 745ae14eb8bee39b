"""Keeps NVRTC from folding a function's static variables into the code of one config.

It would store one that only ever gets a constant as a flag, and drop one that is only written or
only read. Another config could then not go on from its value.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile

from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.tokens import Site

# The macro is as long as the keyword.
KEYWORD = "__wb_s"
PROLOGUE = f"""#ifdef __clang__
#define {KEYWORD} static
#else
#define {KEYWORD} __attribute__((used)) static
#endif
"""
_NO_VARIABLE = {"const", "constexpr", "__shared__"}


def in_functions(declarations: Iterable[Declaration]) -> Iterator[Site]:
    """Yield the keyword of each static variable in a function that is not const or shared."""
    for function in (inner for each in declarations for inner in each.with_members()):
        if function.kind != "function" or "static" not in function.uses:
            continue
        body = function.tokens[len(function.head) :]
        for _, group in groupby(body, lambda token: token.text in ("{", "}", ";")):
            statement = list(takewhile(lambda token: token.text not in ("=", "["), group))
            if _NO_VARIABLE.isdisjoint(token.text for token in statement):
                yield from (t.sites[0] for t in statement if t.text == "static" and not t.made_at)
