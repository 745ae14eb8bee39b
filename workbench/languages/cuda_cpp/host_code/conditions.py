"""Follows #if and #else as far as they are known before a config gives its macros."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from workbench.languages.cuda_cpp.host_code.tokens import (
    Directive,
    Token,
    partners,
    tokenize,
    words,
)

_DEFINED_ON_DEVICE = {"__CUDACC__", "__CUDACC_RTC__", "__CUDA_ARCH__", "__cplusplus"}
# The weights differ, so that `) {` is not taken for balanced.
_NESTING = {"{": 100, "(": 1, "}": -100, ")": -1}
_LONGEST_CONDITION = 100
# A condition is spelt with one character for each token, and U for one of unknown value.
_SYMBOLS = {"0": "F", "false": "F", "1": "T", "true": "T", "&&": "&", "||": "|", "defined": ""}
_SYMBOLS |= {each: each for each in "!()?"}

OPENING = ("if", "ifdef", "ifndef")


@dataclass
class Reading:
    """`tokens` and `live` have what may be compiled, and `directives` every preprocessor line."""

    tokens: list[Token] = field(default_factory=list)
    live: list[Directive] = field(default_factory=list)
    directives: list[Directive] = field(default_factory=list)


@dataclass
class _Conditional:
    """An open #if. Once it is `settled`, no later branch can be taken.

    `depth` and `first_token` are as its latest branch began. It is `unbalanced` if an earlier one
    left a bracket open, or closed one.
    """

    outer_live: bool
    depth: int
    first_token: int
    settled: bool = False
    unknown: bool = False
    unbalanced: bool = False


def read(text: str, file: int = 0, for_host: bool = False) -> Reading:
    """Drop the branches that are never taken, and put the others one after another.

    `for_host` keeps every branch that may hold host code.
    """
    reading, live, depth, conditions = Reading(), True, 0, 0
    groups: list[_Conditional] = []
    for item in tokenize(text, file):
        if isinstance(item, Token):
            if live:
                reading.tokens.append(Token(*item[:4], conditions) if conditions else item)
                depth += _NESTING.get(item.text, 0)
            continue
        reading.directives.append(item)
        if live or (item.name == "elif" and groups[-1].outer_live):
            reading.live.append(item)
        if item.name in OPENING:
            groups.append(_Conditional(live, depth, len(reading.tokens)))
        elif item.name not in ("elif", "else", "endif") or not groups:
            continue
        group = groups[-1]
        if group.unbalanced:
            _fold(reading.tokens, group.first_token, closes=depth < group.depth)
            depth = group.depth
        group.unbalanced |= depth != group.depth and not for_host
        group.depth, group.first_token = depth, len(reading.tokens)
        if item.name == "endif":
            live, conditions = groups.pop().outer_live, conditions - group.unknown
            continue
        truth = _taken(item, () if for_host else _DEFINED_ON_DEVICE)
        live = group.outer_live and not group.settled and truth != "F"
        group.settled |= truth == "T"
        if live and truth == "U" and not group.unknown:
            group.unknown, conditions = True, conditions + 1
    return reading


def _fold(tokens: list[Token], first: int, closes: bool) -> None:
    """Merge a branch into the token before it, since an earlier one has the same loose brackets.

    What follows its last opening brace belongs inside that, and stays.
    """
    branch, last = tokens[first:], tokens[first - 1]
    pairs = partners(branch)
    opened = [at for at, token in enumerate(branch) if token.text == "{" and at not in pairs]
    folded = branch[: opened[-1] + 1] if opened else branch
    end = folded[-1].end if closes else last.end
    merged = last._replace(end=end, hidden=(*last.hidden, *words(folded)))
    tokens[first - 1 : first + len(folded)] = [merged]


def _taken(directive: Directive, defined: Collection[str]) -> str:
    """Return "T" if the branch is always taken, "F" if it never is, and else "U"."""
    if directive.name == "else":
        return "T"
    if len(directive.rest) > _LONGEST_CONDITION:
        return "U"
    text = " ".join(token.text for token in directive.rest)
    texts = re.sub(r"(^|[(&|] )(__CUDA_ARCH__) > 0(?=$| [)&|])", r"\1\2", text).split()
    symbols = "".join("T" if each in defined else _SYMBOLS.get(each, "U") for each in texts)
    symbols, count = f"!{symbols}" if directive.name == "ifndef" else symbols, 1
    while count:
        symbols, count = re.subn(r"\(([^()]*)\)", lambda inner: _truth(inner[1]), symbols)
    return _truth(symbols)


def _truth(symbols: str) -> str:
    if "?" in symbols:
        return "U"
    for operator, order in (("|", "TUF"), ("&", "FUT")):
        if operator in symbols:
            return min(map(_truth, symbols.split(operator)), key=order.index)
    return {"T": "T", "F": "F", "!T": "F", "!F": "T"}.get(symbols.replace("!!", ""), "U")
