"""The macros of a source and its headers, as far as they shape declarations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.languages.cuda_cpp.host_code.tokens import Directive, Token

DEVICE_WORDS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
# Macros that call macros can grow without bound, so only this many tokens are ever made.
_BUDGET = 200_000


class Macro(NamedTuple):
    """`parameters` is None if it takes no brackets."""

    name: Token
    parameters: list[str] | None
    body: list[Token]

    @classmethod
    def of(cls, directive: Directive) -> Macro:
        name, *rest = directive.rest
        texts = [token.text for token in rest]
        if texts[:1] != ["("] or rest[0].start != name.end or ")" not in texts:
            return cls(name, None, rest)
        close = texts.index(")")
        listed = ["__VA_ARGS__" if text == "..." else text for text in texts[1:close]]
        return cls(name, [text for text in listed if text != ","], rest[close + 1 :])


class Macros:
    """A macro with several definitions counts as all of them.

    `device` and `constant` are the words that may stand for such keywords. `structural` macros may
    hold whole declarations, or open or close a scope. `spaces` are macros from outside the source
    that stand for `__device__` or its kin.
    """

    def __init__(self, macros: Iterable[Macro], spaces: Iterable[str]) -> None:
        self.named: dict[str, list[Macro]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._budget = _BUDGET
        for macro in macros:
            self.named.setdefault(macro.name.text, []).append(macro)
            for token in macro.body:
                self._users[token.text].add(macro.name.text)
        self.device = self._leading_to({*DEVICE_WORDS, *spaces})
        self.constant = self._leading_to({"const", "constexpr"})
        self.constexpr = self._leading_to({"constexpr"})
        self.pasting = self._leading_to({"##"})
        self.with_arguments = {
            name for name, all_ in self.named.items() if all_[0].parameters is not None
        }
        marks = {";", "{", "}", "_Pragma", "typedef", "using"}
        self.structural = self._leading_to(marks) - marks

    def _leading_to(self, texts: set[str]) -> set[str]:
        found, pending = set(texts), list(texts)
        while pending:
            new = self._users.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def expand(self, macro: Macro, inside: Sequence[Token]) -> list[Token] | None:
        """Put in the arguments, which are `inside` the brackets. None means that it is too much."""
        arguments = _arguments(macro.parameters or [], inside)
        made: list[Token] = []
        paste = False
        for token in macro.body:
            if token.text == "##":
                paste = bool(made)
                continue
            new = arguments.get(token.text, [token])
            if paste and new:
                new = [token._replace(text=made.pop().text + new[0].text), *new[1:]]
            self._budget -= 1 + len(new) + (len(new[0].text) // 64 if new else 0)
            if self._budget < 0:
                return None
            made += new
            paste = False
        return made


def _arguments(parameters: list[str], inside: Sequence[Token]) -> dict[str, list[Token]]:
    values: list[list[Token]] = [[]]
    depth = 0
    for token in inside:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth and len(values) < len(parameters):
            values.append([])
        else:
            values[-1].append(token)
    return dict(zip(parameters, values, strict=False))
