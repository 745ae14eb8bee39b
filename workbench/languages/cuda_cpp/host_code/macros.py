"""Expands the macros of a source and its headers, as far as they shape declarations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from workbench.languages.cuda_cpp.host_code.tokens import (
    SPECIFIERS,
    Directive,
    Token,
    is_word,
    open_braces,
    words,
)

DEVICE_WORDS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
# Among a token's hidden words, this says that it was pasted from a macro whose value is not known.
PASTED = "##"
_PUNCTUATION = {";", "{", "}"}
_KEYWORDS = {*DEVICE_WORDS, "const", "constexpr", "typedef", "using", "__attribute__", "_Pragma"}
# Macros that call macros can grow without bound, so only this many tokens are ever made.
_BUDGET = 200_000

# A token that is yet to be read, and the macros that it came from, which it does not call again.
_Pending = tuple[Token, frozenset[str]]
_NO_MACROS = frozenset[str]()


class Macro(NamedTuple):
    """`parameters` is None if it takes no brackets."""

    name: Token
    parameters: list[str] | None
    body: list[Token]


def definitions(directives: Iterable[Directive]) -> list[Macro]:
    return [_macro(*each.rest) for each in directives if each.name == "define" and each.rest]


def _macro(name: Token, *rest: Token) -> Macro:
    texts = [token.text for token in rest]
    if texts[:1] != ["("] or rest[0].start != name.end or ")" not in texts:
        return Macro(name, None, list(rest))
    close = texts.index(")")
    listed = ["__VA_ARGS__" if text == "..." else text for text in texts[1:close]]
    return Macro(name, [text for text in listed if text != ","], list(rest[close + 1 :]))


class Macros:
    """A config chooses among a macro's definitions, so it stands for all, one after another."""

    def __init__(self, macros: Iterable[Macro]) -> None:
        self.named: dict[str, list[Macro]] = {}
        self._users: dict[str, set[str]] = defaultdict(set)
        self._budget = _BUDGET
        unbalanced = set()
        for macro in (each for each in macros if each.name.text not in _KEYWORDS):
            self.named.setdefault(macro.name.text, []).append(macro)
            for token in macro.body:
                self._users[token.text].add(macro.name.text)
            if open_braces(macro.body):
                unbalanced.add(macro.name.text)
        self._unbalanced = self._leading_to(unbalanced)
        self._statements = self._leading_to(_PUNCTUATION)
        self._shaping = self._leading_to({*_KEYWORDS, *_PUNCTUATION, "##"}) - {"const"}
        self.pasting = self._leading_to({"##"})
        self.with_arguments = {
            name for name, all_ in self.named.items() if all_[0].parameters is not None
        }

    def _leading_to(self, texts: set[str]) -> set[str]:
        found, pending = set(texts), list(texts)
        while pending:
            new = self._users.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def expanded(self, tokens: Sequence[Token], everything: bool = False) -> list[Token]:
        """What a macro makes has the span of its call, and the call's words as its hidden ones.

        Unless `everything` is asked for, a function's body has only its braces expanded.
        """
        if self.named.keys().isdisjoint(token.text for token in tokens):
            return list(tokens)
        pending = [(token, _NO_MACROS) for token in reversed(tokens)]
        made: list[Token] = []
        in_body, before = 0, ""
        while pending:
            token, within = pending[-1]
            name = token.text
            if name in self.named and name not in within:
                may_matter = everything or not in_body or name in self._unbalanced
                size = self._call_size(pending) if may_matter else 0
                call = pending[: -size - 1 : -1]
                if call and (everything or self._shapes_declarations(call, before)):
                    pending[-size:] = reversed(self._replacement(call))
                    continue
            elif name == "{" and (in_body or before in (")", "=", "const")):
                in_body += 1
            elif name == "}" and in_body:
                in_body -= 1
            made.append(pending.pop()[0])
            before = name
        return made

    def _shapes_declarations(self, call: list[_Pending], before: str) -> bool:
        """After a type, `check(int e)` is a function that has the name of a macro of statements."""
        is_type = is_word(before) and before not in SPECIFIERS and before not in self.named
        if (is_type or before in ("*", "&")) and call[1:] and call[0][0].text in self._statements:
            return before in _KEYWORDS
        return any(token.text in self._shaping for token, _ in call)

    def _call_size(self, pending: list[_Pending]) -> int:
        """Count the tokens of the call that is next. A name that lacks its arguments has 0."""
        if pending[-1][0].text not in self.with_arguments:
            return 1
        depth = 0
        for size in range(2, len(pending) + 1):
            text = pending[-size][0].text
            depth += (text == "(") - (text == ")")
            self._budget -= 1
            if depth <= 0 or self._budget < 0:
                return size if text == ")" and size > 2 else 0
        return 0

    def _replacement(self, call: list[_Pending]) -> list[_Pending]:
        first, last, within = call[0][0], call[-1][0], call[0][1] | {call[0][0].text}
        level = min(first.sites_shared_with(last), len(first.sites) - 1, len(last.sites) - 1)
        sites = (*first.sites[:level], first.sites[level]._replace(end=last.sites[level].end))
        inside = [(t._replace(made_at=t.sites[level:]), w) for t, w in call[2:-1]]
        made: list[_Pending] = []
        for macro in self.named[first.text]:
            made += self._body(macro, _arguments(macro.parameters or [], inside), within)
            # The other definitions would open or close the same braces again.
            if open_braces(macro.body):
                break
        if self._budget < 0:
            made = [(Token(text), within) for text in ("__device__", ";")]
        conditions = first.conditions + (len(self.named[first.text]) > 1)
        span = first.start, last.end, first.file, conditions
        made = [(Token(t.text, *span, t.hidden, sites + t.made_at), w) for t, w in made]
        if made:
            hidden = words(token for token, _ in call).union(made[0][0].hidden)
            made[0] = made[0][0]._replace(hidden=tuple(hidden)), made[0][1]
        return made

    def _body(
        self, macro: Macro, arguments: dict[str, list[_Pending]], within: frozenset[str]
    ) -> list[_Pending]:
        made: list[_Pending] = []
        paste = False
        for token in macro.body:
            if token.text == "##":
                paste = bool(made)
                continue
            given = arguments.get(token.text, [(token, within)])
            new = [(t._replace(made_at=token.sites + t.made_at), w) for t, w in given]
            if paste and new and (left := made[-1][0]).text != ",":
                halves = made.pop()[0].text, new[0][0].text
                # An argument is expanded before it is pasted only if another macro passes it on.
                unknown = len(within) > 1 and any(h in self.named or h.isupper() for h in halves)
                hidden = (PASTED,) if unknown else ()
                new[0] = Token("".join(halves), hidden=hidden, made_at=left.made_at[:1]), within
            longest = len(new[0][0].text) if new else 0
            self._budget -= (1 + len(new)) * (1 + len(within) // 8) + longest // 64
            if self._budget < 0:
                break
            made += new
            paste = False
        return made


def _arguments(parameters: list[str], inside: list[_Pending]) -> dict[str, list[_Pending]]:
    values: list[list[_Pending]] = [[]]
    depth = 0
    for token, within in inside:
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth and len(values) < len(parameters):
            values.append([])
        else:
            values[-1].append((token, within))
    return dict(zip(parameters, values, strict=False))
