"""Which axes of the grid one kernel of a source may read."""

from __future__ import annotations

import re
from pathlib import Path

from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.survey import Survey
from workbench.languages.cuda_cpp.host_code.tokens import Token, is_word, words

_AXIS = re.compile(r"\b(?:blockIdx|gridDim|n?ctaid|n?clusterid)\b(?: ?\. ?([xyz])\b)?")
_ALL_AXES = {"this_grid", "this_cluster", "grid_group", "cluster_group", "group_index"}


def grid_axes(found: Survey, start: str, flat_headers: Path) -> set[str]:
    """Follow the functions and macros that `start` names, which is the kernel and macros' values.

    The headers in `flat_headers` only number the blocks in a row, and so have no use for axes.
    """
    files = [each for each in found.files if not each.path or each.path.parent != flat_headers]
    named: dict[str, list[Token]] = {}
    reached: list[Token] = [Token(text, 0, 0) for text in re.findall(r"\w+|\S", start)]
    for file in files:
        for macro in file.macros:
            named.setdefault(macro.name.text, []).extend(macro.body)
        for each in file.declarations:
            # A fragment, which is included in the middle of a declaration, has only its words.
            tokens = each.tokens or file.reading.tokens
            (named.setdefault(each.names[0], []) if _is_named(each) else reached).extend(tokens)
    pending = words(reached)
    while pending:
        tokens = named.pop(pending.pop(), [])
        reached += tokens
        pending |= words(tokens)
    axes = set(_AXIS.findall(" ".join(token.text for token in reached)))
    return set("xyz") if "" in axes or words(reached) & _ALL_AXES else axes | {"x"}


def _is_named(declaration: Declaration) -> bool:
    """Tell whether it runs only if it is called by name, unlike a method or an operator."""
    is_function = declaration.kind == "function" and not declaration.owner
    return is_function and any(map(is_word, declaration.names))
