"""Source code: highlighted for a page, and written for the user to paste."""

from __future__ import annotations

import math
from functools import lru_cache

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, is_token_subtype

from workbench.model.config import Config
from workbench.model.text import setting, shortened
from workbench.views.markup import Html, div, join, note, tag

MAX_LINES, _MOST_LETTERS = 2000, 500
_STYLES = (
    (Token.Comment.Preproc, "wb-meta"),
    (Token.Comment.PreprocFile, "wb-string"),
    (Token.Comment, "wb-comment"),
    (Token.Keyword.Type, "wb-type"),
    (Token.Keyword, "wb-keyword"),
    (Token.Name.Builtin, "wb-builtin"),
    (Token.Name.Function, "wb-function"),
    (Token.Literal.String, "wb-string"),
    (Token.Literal.Number, "wb-literal"),
)


@lru_cache(maxsize=16)
def highlighted(text: str, language: str) -> Html:
    """Lines keep their numbers, which are those of the compiler's errors."""
    every = text.rstrip().split("\n")
    shown = "\n".join(shortened(line, _MOST_LETTERS) for line in every[:MAX_LINES])
    lines: list[list[object]] = [[]]
    for kind, value in get_lexer_by_name(language, stripnl=False).get_tokens(shown):
        css = next((css for family, css in _STYLES if is_token_subtype(kind, family)), None)
        for number, piece in enumerate(value.split("\n")):
            lines += [[]] if number else []
            if piece:
                lines[-1].append(tag("span", css, piece) if css else piece)
    first = next((number for number, line in enumerate(every) if line.strip()), 0)
    rows = (
        div("", *line, data_line=number)
        for number, line in enumerate(lines[first : len(every[:MAX_LINES])], start=first + 1)
    )
    more = note(f"{len(every) - MAX_LINES:,} more lines are not shown.")
    return join(
        [tag("pre", "wb-listing", *rows, tabindex=0), more if len(every) > MAX_LINES else ""]
    )


def _literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return setting(value) if callable(value) else repr(value)


def config_code(config: Config) -> str:
    kwargs = ", ".join(f"{name!r}: {_literal(value)}" for name, value in config.kwargs.items())
    fields = "".join(f", {name}={_literal(value)}" for name, value in config._given.items())
    return f"wb.Config({{{kwargs}}}{fields})"
