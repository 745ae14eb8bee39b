"""Cuts tokens into declarations, and tells device code from host code by their looks."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise, takewhile

from workbench.languages.cuda_cpp.host_code.declaration_heads import (
    CLASS_KEYS,
    Head,
    is_attribute,
    scan,
)
from workbench.languages.cuda_cpp.host_code.macros import DEVICE_WORDS, PASTED, Macros
from workbench.languages.cuda_cpp.host_code.tokens import (
    SPECIFIERS,
    TYPE_WORDS,
    Site,
    Token,
    is_word,
    open_braces,
    partners,
    unconditional,
    words,
)

_DEEPEST = 16
_LONGEST_TITLE = 64
_NO_NAMES = ("final", "class")
_MISSPELLED = re.compile(r"_+(?:global|device)_*")


class ExecutionSpace(Enum):
    DEVICE = auto()  # Stays, as does what cannot be understood.
    SHARED = auto()  # Stays if device code uses it.
    HOST = auto()


@dataclass(eq=False)
class Declaration:
    """`start` and `end` are places in the text. `uses` leaves out what the `members` use.

    `kind` is "function", "variable", "type", "using", "namespace" (a using-directive), "assertion",
    "macro" (a call, whose members are what it declares) or "other". `owner` is a method's class.
    `site` is the text that makes it and nothing else, which may be in a macro's definition.
    `constexpr` is that keyword in a function that does not say where it runs. A function is
    `optional` if a config decides whether it has `__device__`. `needs` is what made it host code.
    """

    kind: str
    role: ExecutionSpace
    start: int
    end: int
    site: Site | None = None
    names: list[str] = field(default_factory=list)
    uses: set[str] = field(default_factory=set)
    members: list[Declaration] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    owner: str = ""
    is_member: bool = False
    constexpr: Site | None = None
    optional: bool = False
    needs: str = ""

    @property
    def is_host(self) -> bool:
        return self.role is ExecutionSpace.HOST

    @property
    def head(self) -> list[Token]:
        return list(takewhile(lambda token: token.text != "{", self.tokens))

    @property
    def specializes(self) -> bool:
        """Whether it is a specialization or an explicit instance of a template."""
        if not self.tokens or self.tokens[0].text != "template":
            return False
        text = " ".join(token.text for token in self.head)
        is_partial = self.kind != "function" and any(f" {name} <" in text for name in self.names)
        return is_partial or re.match("template (< >|[^<])", text) is not None

    @property
    def introduces_names(self) -> bool:
        if self.kind in ("using", "namespace"):
            return any(token.text == "=" for token in self.tokens)
        return not (self.kind == "macro" or self.names == [self.owner] or self.specializes)

    def with_members(self) -> Iterator[Declaration]:
        yield self
        for member in self.members:
            yield from member.with_members()


class Splitter:
    """Reads tokens with their macros expanded. `namespaces` collects those that they open."""

    def __init__(self, tokens: list[Token], macros: Macros) -> None:
        self._tokens, self._macros = macros.expanded(tokens), macros
        self._pairs = partners(self._tokens)
        self.namespaces: set[str] = set()

    def split(self) -> list[Declaration]:
        return self._between(0, len(self._tokens), "", 0)

    def _text(self, index: int) -> str:
        return self._tokens[index].text if 0 <= index < len(self._tokens) else ""

    def _between(self, start: int, limit: int, owner: str, depth: int) -> list[Declaration]:
        found: list[Declaration] = []
        closers: set[int] = set()
        index, looked_back = start, 0
        while index < limit:
            text = self._text(index)
            if index in closers or text == ";":
                index += 1
            elif owner and self._text(index + 1) == ":" and is_word(text):
                index += 2
            elif (brace := self._scope_at(index)) is not None:
                closers.add(self._pairs.get(brace, -1))
                index = brace + 1
            else:
                if text == "}":
                    # One brace too many ended some device code early, and its rest is no host code.
                    for earlier in reversed(found[looked_back:]):
                        if earlier.role is ExecutionSpace.DEVICE:
                            break
                        earlier.role = ExecutionSpace.DEVICE
                    looked_back = len(found)
                declaration, index = self._one(index, limit, owner, depth)
                found.append(declaration)
        groups: list[list[Declaration]] = []
        for each in found:
            if not groups or groups[-1][-1].end <= each.start:
                groups.append([])
            groups[-1].append(each)
        return [self._joined(group, start, limit) for group in groups]

    def _joined(self, parts: list[Declaration], start: int, limit: int) -> Declaration:
        """What one call of a macro declares stays or goes together, but for its host code."""
        places = parts[0].start, parts[-1].end
        first, stop = (bisect_left(self._tokens, each, key=lambda t: t.start) for each in places)
        if len(parts) == 1 and stop - first <= len(parts[0].tokens) + (self._text(stop - 1) == ";"):
            return parts[0]
        made = self._made("macro", ExecutionSpace.DEVICE, first, stop)
        kept = [part for part in parts if not part.is_host]
        made.members, made.uses = parts, set(made.tokens[0].hidden)
        made.is_member = parts[0].is_member
        made.names = [name for part in kept or parts for name in part.names]
        may_go = start <= first and stop <= limit and not open_braces(made.tokens)
        if may_go and all(part.role is ExecutionSpace.SHARED and part.names for part in kept):
            made.role = ExecutionSpace.SHARED if kept else ExecutionSpace.HOST
        return made

    def _scope_at(self, start: int) -> int | None:
        """Return the brace of a namespace or an `extern "C"` block that starts here."""
        if self._text(start) == "extern" and self._text(start + 1).startswith('"'):
            return start + 2 if self._text(start + 2) == "{" else None
        index = start + (self._text(start) == "inline")
        if self._text(index) != "namespace":
            return None
        while self._text(index) not in ("{", "=", ";", "}", "") and index < start + _LONGEST_TITLE:
            index += 1
        if self._text(index) != "{":
            return None
        self.namespaces |= words(self._tokens[start:index])
        return index

    def _made(self, kind: str, role: ExecutionSpace, start: int, stop: int) -> Declaration:
        tokens = self._tokens[start:stop]
        span = tokens[0].start, tokens[-1].end, self._site(start, stop)
        return Declaration(kind, role, *span, uses=words(tokens), tokens=tokens)

    def _site(self, start: int, stop: int) -> Site | None:
        first, last = self._tokens[start], self._tokens[stop - 1]
        if not (first.made_at or last.made_at):
            return Site(first.file, first.start, last.end)
        before, after = self._tokens[max(start - 1, 0) : start], self._tokens[stop : stop + 1]
        beside = [*map(first.sites_shared_with, before), *map(last.sites_shared_with, after)]
        level, deepest = max(beside, default=0), min(len(first.sites), len(last.sites)) - 1
        if level <= min(first.sites_shared_with(last), deepest):
            return first.sites[level]._replace(end=last.sites[level].end)
        # The last semicolon often follows the call, and does no harm by itself.
        return self._site(start, stop - 1) if last.text == ";" and stop > start + 1 else None

    def _one(self, start: int, limit: int, owner: str, depth: int) -> tuple[Declaration, int]:
        first, macros = self._text(start), self._macros
        called = self._text(start + 1) == "(" and start + 1 in self._pairs
        stop = self._pairs[start + 1] + 1 if called else start + 1
        unknown = called and first != owner and first not in macros.named
        if unknown and (first.isupper() or first == "_Pragma") and is_word(self._text(stop)):
            role = ExecutionSpace.DEVICE if first[0] == "_" else ExecutionSpace.SHARED
            return self._made("other", role, start, stop), stop
        head = scan(self._tokens, self._pairs, start, limit, macros.with_arguments)
        made = self._made("other", ExecutionSpace.DEVICE, start, head.stop)
        if head.closed and depth < _DEEPEST:
            self._classify(made, head, owner, depth)
        return made, head.stop

    def _classify(self, made: Declaration, head: Head, owner: str, depth: int) -> None:
        outer = [self._text(index) for index in head.outer]
        said = set(outer)
        for index in head.outer:
            if self._text(index) == "__attribute__":
                inside = self._tokens[index : self._pairs.get(index + 1, index)]
                said.update(f"__{token.text}__" for token in inside)
        misspelt = (_MISSPELLED.fullmatch(a) and is_word(b) for a, b in pairwise(outer))
        on_device = bool(said & DEVICE_WORDS) or any(misspelt)
        made.role, made.is_member = ExecutionSpace.SHARED, bool(owner)
        if "static_assert" in said:
            made.kind = "assertion"
        elif outer[:2] == ["using", "namespace"]:
            made.kind = "namespace"
        elif "using" in said or outer[:1] == ["namespace"]:
            made.kind = "using"
            made.names = ["operator"] if head.operator else self._declared(head.outer)
        elif head.body is not None and head.parameters is None:
            self._class(made, head, on_device, owner, depth)
        elif "typedef" in said:
            made.kind, made.names = "type", self._declared(head.outer)
        elif head.parameters is not None and not self._is_variable(head, owner):
            self._function(made, head, said, on_device, owner)
        elif "friend" in said:
            made.kind = "type"
        elif outer[-2:-1] and outer[-2] in CLASS_KEYS:
            made.kind, made.names = "type", outer[-1:]
        elif outer[:1] in (["asm"], ["concept"]):
            made.role = ExecutionSpace.DEVICE
        else:
            made.kind, made.names = "variable", self._declared(head.outer)
            pointer = max((i for i, text in enumerate(outer) if text == "*"), default=0)
            constant = said & {"constexpr", "concept"} or "const" in outer[pointer:]
            if on_device or (owner and "static" not in said) or "__global__" in made.uses:
                made.role = ExecutionSpace.DEVICE
            elif not (constant or ("," not in outer and self._may_hide_space(outer, 1))):
                made.role = ExecutionSpace.HOST
        # A name that a macro makes cannot be looked for.
        unexpanded = made.kind != "function" and said & self._macros.with_arguments
        pasted = PASTED in made.uses and "std" not in made.uses
        if (pasted or (unexpanded and not made.members)) and made.role is ExecutionSpace.SHARED:
            made.role = ExecutionSpace.DEVICE

    def _declared(self, outer: list[int]) -> list[str]:
        """Return the names in a list of declarators."""
        names = []
        for place, index in enumerate(outer):
            text = self._text(index)
            following = self._text(outer[place + 1]) if place + 1 < len(outer) else ";"
            if text == "(" and (self._text(index + 1) in ("*", "&") or following in ("(", "[")):
                names.append(self._text(self._pairs.get(index, index) - 1))
            elif is_word(text) and (
                following in (",", ";", "[", "{", "(") or is_attribute(following)
            ):
                names.append(text)
        return [name for name in names if name not in TYPE_WORDS and not is_attribute(name)]

    def _is_variable(self, head: Head, owner: str) -> bool:
        """Tell `int n(4);` and `int (*f)(int);` from a function."""
        assert head.parameters is not None
        opening = head.parameters
        if head.body is not None or head.operator:
            return False
        if self._text(opening + 1) in ("*", "&"):
            return True
        inside = [each.text for each in self._tokens[opening + 1 : self._pairs.get(opening, 0)]]
        name = self._text(opening - 1)
        if owner or not inside or head.assigned or name == ">" or name in self._defined:
            return False
        if not is_word(inside[0]):
            return inside[0] not in ("::", "...", "[")
        constant = any(self._text(index) in ("const", "constexpr") for index in head.outer[:2])
        returns_pointer = self._text(opening - 2) in ("*", "&")
        has_type = inside[0] in TYPE_WORDS or any(map(is_word, inside[1:2]))
        return constant and not (returns_pointer or has_type or inside[1:2] in (["&"], ["<"]))

    @cached_property
    def _defined(self) -> set[str]:
        """The names that come before parameters and a body, somewhere in the file."""
        return {self._text(a - 1) for a, b in self._pairs.items() if self._text(b + 1) == "{"}

    def _class(
        self, made: Declaration, head: Head, on_device: bool, owner: str, depth: int
    ) -> None:
        assert head.body is not None
        opening, closing = head.body, self._pairs[head.body]
        before = [self._text(index) for index in head.outer if index < opening]
        key = next(place for place, text in enumerate(before) if text in CLASS_KEYS)
        title = before[key + 1 : before.index(":") if ":" in before else None]
        named = [t for t in title if is_word(t) and not is_attribute(t) and t not in _NO_NAMES]
        after = [index for index in head.outer if index > closing]
        made.kind, made.names, declared = "type", named[-1:], self._declared(after)
        is_field = owner and "typedef" not in before and (after or not named)
        if on_device or is_field:
            made.role = ExecutionSpace.DEVICE
        if before[key] == "enum":
            starts = [i for i in range(opening + 1, closing) if self._text(i - 1) in ("{", ",")]
            made.names += map(self._text, starts)
            if any(self._text(index) in self._macros.named for index in starts):
                made.role = ExecutionSpace.DEVICE
        else:
            made.members = self._between(opening + 1, closing, (named or ["?"])[-1], depth + 1)
            made.uses = words(
                [*made.tokens[: opening - head.stop], *made.tokens[closing - head.stop :]]
            )
        plain = not (on_device or owner) and {"typedef", "const", "constexpr"}.isdisjoint(before)
        if plain and declared:
            # The type may stay without its variables, and without their `static`.
            spans = [(i, i + 1) for i in head.outer[:key] if self._text(i) in ("static", "extern")]
            for span in (*spans, (closing + 1, head.stop - 1)):
                made.members.append(self._made("variable", ExecutionSpace.HOST, *span))
            made.members[-1].names = declared
        else:
            made.names += declared

    def _function(
        self, made: Declaration, head: Head, said: set[str], on_device: bool, owner: str
    ) -> None:
        assert head.parameters is not None
        front = [self._tokens[index] for index in head.outer if index < head.parameters]
        texts = [token.text for token in front]
        made.kind, made.names = "function", texts[-1:]
        scope = texts[-4:-1] if texts[-2:-1] == ["~"] else texts[-3:]
        made.owner = scope[0] if scope[1:2] == ["::"] else owner
        # The #else branch of a head may be the one for the device.
        if on_device or (head.body and DEVICE_WORDS & {*self._tokens[head.body].hidden}):
            made.role = ExecutionSpace.DEVICE
            certain = {token.text for token in unconditional(front)}
            made.optional = "__device__" in set(texts) - certain and "__global__" not in texts
        elif "__host__" in said or any(token.text == "<<<" for token in made.tokens):
            made.role = ExecutionSpace.HOST
        elif head.assigned and self._text(head.assigned + 1) == "default":
            made.role = ExecutionSpace.SHARED if made.owner == owner else ExecutionSpace.HOST
        elif "constexpr" in texts:
            keyword = front[texts.index("constexpr")]
            level = keyword.sites_shared_with(self._tokens[head.parameters])
            made.constexpr = keyword.sites[min(level, len(keyword.sites) - 1)]
        elif "->" in said and set(texts[:-1]) <= {"template"}:
            pass  # A deduction guide.
        elif made.uses & {"threadIdx", "blockIdx"} and self._may_hide_space(texts, 0):
            made.role = ExecutionSpace.DEVICE
        elif not ("consteval" in said or self._may_hide_space(texts, int(made.names != [owner]))):
            made.role = ExecutionSpace.HOST

    def _may_hide_space(self, front: list[str], type_words: int) -> bool:
        """A macro from a config or a library, ahead of the type, may stand for `__device__`."""
        types = [text for text in front[:-1] if is_word(text) and text not in SPECIFIERS]
        return len(types) > type_words and any(
            text.isupper() and is_word(following) and text not in self._macros.named
            for text, following in pairwise(front)
        )
