"""C++ text as tokens. Every pattern here takes linear time, even on text that never closes."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

_COMMENT = r"//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|\Z)"
_RAW_STRING = r'(?:u8|[uUL])?R"(?P<tag>[^\s()\\"]{0,16})\(.*?(?:\)(?P=tag)"|\Z)'
_QUOTED = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+"
_DIRECTIVE = rf"\#(?:{_COMMENT}|{_NUMBER}|\w++|{_QUOTED}|\\[ \t]*+\n|[^\n])*+"
# A table of numbers is one token, which keeps large tables cheap.
_CODE = (
    rf"{_RAW_STRING}|{_QUOTED}|{_NUMBER}(?:,\s*+-?{_NUMBER})*+|[\w$]++(?!\\\n[\w$])|::|->|<<<|\#\#"
    r"|\.\.\.|&&|\|\||[=!<>]=|<<|(?P<respelt>[\w$]++(?:\\\n[\w$]++)++|<%|[%:]>|<:(?!:[^:>]))|\S"
)
_SKIPPED = rf"(?P<skipped>{_COMMENT}|\\[ \t]*+\n)"
_IN_FILE = re.compile(rf"{_SKIPPED}|{_DIRECTIVE}|{_CODE}", re.DOTALL)
_IN_DIRECTIVE = re.compile(rf"{_SKIPPED}|{_CODE}", re.DOTALL)
_OPENERS = {")": "(", "]": "["}
_DIGRAPHS = {"<%": "{", "%>": "}", "<:": "[", ":>": "]"}

SPECIFIERS = {"static", "inline", "extern", "const", "template", "virtual", "explicit", "friend"}
TYPE_WORDS = {
    *("void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned"),
    *("auto", "size_t"),
}
# A name that follows any other word is being declared.
_NO_TYPES = {
    *("return", "sizeof", "new", "delete", "else", "do", "case", "and", "or", "not", "const"),
    *("volatile", "namespace", "struct", "union", "enum", "public", "protected", "private"),
}


class Site(NamedTuple):
    """A span of text. `file` counts the source and its headers."""

    file: int
    start: int
    end: int


class Token(NamedTuple):
    """`conditions` counts the #if groups around it that a config may decide.

    `hidden` has the words of a macro's call or an #else branch that the token stands for. One that
    a macro made has the span of the call, and `made_at` has its `sites`.
    """

    text: str
    start: int = 0
    end: int = 0
    file: int = 0
    conditions: int = 0
    hidden: tuple[str, ...] = ()
    made_at: tuple[Site, ...] = ()

    @property
    def sites(self) -> tuple[Site, ...]:
        """Where it is written: in the file, then in each macro or argument that led to it."""
        return self.made_at or (Site(self.file, self.start, self.end),)

    def sites_shared_with(self, other: Token) -> int:
        pairs = zip(self.sites, other.sites, strict=False)
        return len(list(takewhile(lambda pair: pair[0][:2] == pair[1][:2], pairs)))


class Directive(NamedTuple):
    """A preprocessor line. `rest` is what follows its `name`, such as "define"."""

    name: str
    rest: list[Token]
    start: int
    end: int


def tokenize(text: str, file: int = 0) -> Iterator[Token | Directive]:
    for match in _IN_FILE.finditer(text):
        if (group := match.lastgroup) == "skipped":
            continue
        start, end = match.span()
        if text[start] != "#":
            yield Token(_respelt(match[0]) if group else match[0], start, end, file)
            continue
        inner = (m for m in _IN_DIRECTIVE.finditer(text, start + 1, end) if not m["skipped"])
        parts = [Token(_respelt(each[0]), *each.span(), file) for each in inner]
        yield Directive(parts[0].text if parts else "", parts[1:], start, end)


def _respelt(text: str) -> str:
    return _DIGRAPHS.get(text) or text.replace("\\\n", "")


def is_word(text: str) -> bool:
    return text.isidentifier()


def words(tokens: Iterable[Token]) -> set[str]:
    """Return the names that the tokens may look up. `x` in `v.x` is not one."""
    found: set[str] = set()
    before = ""
    for token in tokens:
        if token.hidden:
            found.update(token.hidden)
        text = token.text
        if text.isidentifier() and before not in (".", "->"):
            found.add(text)
        # This arrow may lead to a return type.
        before = "" if text == "->" and before in (")", "const", "noexcept") else text
    return found


def free_names(tokens: Sequence[Token]) -> Iterator[int]:
    """Yield the index of each name in a declaration that is not sure to be a parameter or local."""
    texts, pairs = [*(token.text for token in tokens), "", ""], partners(tokens)
    semicolons = [at for at, text in enumerate(texts) if text in (";", "")]
    scope_ends, local_until = [len(tokens)], dict[str, int]()
    for at, text in enumerate(texts[: len(tokens)]):
        while scope_ends[-1] < at:
            scope_ends.pop()
        # The function's own parameters last to the end, unlike those of a function pointer.
        if text == "{" or (text == "(" and (len(scope_ends) > 1 or texts[at - 1] == ")")):
            end = pairs.get(at, at)
            if text == "(" and texts[end + 1] == "{":
                end = pairs.get(end + 1, end)
            elif texts[at - 1] == "for":
                end = semicolons[bisect(semicolons, end)]
            scope_ends.append(end)
        elif not is_word(text) or texts[at - 1] == ".":
            continue
        elif _is_declared(texts, at) and tokens[at].conditions == tokens[0].conditions:
            local_until[text] = max(scope_ends[-1], local_until.get(text, 0))
        elif texts[at - 1] == "::" or local_until.get(text, -1) < at:
            yield at


def _is_declared(texts: list[str], at: int) -> bool:
    before = texts[at - 1]
    is_type = texts[at - 2] in TYPE_WORDS if before in ("*", "&") else is_word(before)
    # A macro may stand for an operator.
    is_other = before in _NO_TYPES or before[1:].isupper()
    return is_type and not is_other and texts[at + 1] in (*"=,);[>",)


def unconditional(tokens: Sequence[Token]) -> list[Token]:
    """Leave out those that a config may drop while it keeps the others."""
    fewest = min((token.conditions for token in tokens), default=0)
    return [token for token in tokens if token.conditions == fewest]


def open_braces(tokens: Iterable[Token]) -> int:
    return sum((token.text == "{") - (token.text == "}") for token in tokens)


def partners(tokens: Sequence[Token]) -> dict[int, int]:
    """Map each opening bracket to its closing one, by index. A stray `(` ends with its braces."""
    pairs: dict[int, int] = {}
    levels: list[tuple[int, list[int]]] = [(-1, [])]
    for index, token in enumerate(tokens):
        text, inner = token.text, levels[-1][1]
        if text == "{":
            levels.append((index, []))
        elif text == "}" and len(levels) > 1:
            pairs[levels.pop()[0]] = index
        elif text in ("(", "["):
            inner.append(index)
        elif text in _OPENERS and inner and tokens[inner[-1]].text == _OPENERS[text]:
            pairs[inner.pop()] = index
    return pairs
