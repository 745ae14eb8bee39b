"""Source code: highlighted for a page, and written for the user to paste."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, is_token_subtype

from workbench.model.launch.config import Config
from workbench.support.text import literal, shortened
from workbench.views.markup import Html, div, join, note, tag

MAX_LINES, _MAX_CHARS, _AROUND = 2000, 500, 3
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


class Remark(NamedTuple):
    """Words at the end of a line, and the tone that the line is marked in, if any."""

    tone: str
    words: Html


@lru_cache(maxsize=16)
def _tokens(text: str, language: str) -> list[Html]:
    shown = "\n".join(shortened(line, _MAX_CHARS) for line in text.split("\n"))
    lines: list[list[object]] = [[]]
    for kind, value in get_lexer_by_name(language, stripnl=False).get_tokens(shown):
        css = next((css for parent, css in _STYLES if is_token_subtype(kind, parent)), None)
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append(tag("span", css, piece) if css else piece)
    return list(map(join, lines[: text.count("\n") + 1]))


@lru_cache(maxsize=16)
def highlighted(text: str, language: str) -> Html:
    """Return a listing whose line numbers are those of the compiler's errors."""
    every = text.rstrip().split("\n")
    lines = _tokens("\n".join(every[:MAX_LINES]), language)
    first = next((number for number, line in enumerate(every) if line.strip()), 0)
    rows = (div("", line, data_line=n) for n, line in enumerate(lines[first:], start=first + 1))
    listing, omitted = tag("pre", "wb-listing", *rows, tabindex=0), len(every) - MAX_LINES
    return join([listing, note(f"{omitted:,} more lines are not shown.") if omitted > 0 else ""])


def lines_around(lines: Iterable[int], last: int, reach: int = _AROUND) -> list[int]:
    near = {n for line in lines for n in range(line - reach, line + reach + 1)}
    return sorted(n for n in near if 0 < n <= last)[:MAX_LINES]


def highlighted_lines(
    text: str, language: str, numbers: Sequence[int]
) -> Iterator[tuple[int, Html]]:
    """Give each of these lines with its number. Only they are lexed, a stretch at a time."""
    every = text.split("\n")
    for _, stretch in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        own = [number for _, number in stretch]
        lines = _tokens("\n".join(every[own[0] - 1 : own[-1]]), language)
        yield from zip(own, lines, strict=False)


def annotated(text: str, language: str, remarks: Mapping[int, Remark]) -> Html:
    """Show the lines that have remarks, and a few around each."""
    numbers, last = lines_around(remarks, text.rstrip().count("\n") + 1), None
    rows: list[Html] = []
    for number, line in highlighted_lines(text, language, numbers):
        if last and number > last + 1:
            rows.append(div("wb-dim", "⋮", data_line=""))
        (tone, words), last = remarks.get(number, ("", "")), number
        css = f"wb-marked wb-{tone}" if tone else ""
        rows.append(div(css, line, " ", tag("span", "wb-remark", words), data_line=number))
    return tag("pre", "wb-listing wb-annotated", *rows, tabindex=0) if rows else Html()


def config_code(config: Config) -> str:
    kwargs = ", ".join(f"{name!r}: {literal(value)}" for name, value in config.kwargs.items())
    fields = "".join(f", {name}={literal(value)}" for name, value in config.given_fields.items())
    return f"wb.Config({{{kwargs}}}{fields})"
