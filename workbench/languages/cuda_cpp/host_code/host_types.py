"""Finds the types, constants and constexpr functions that only host code can use."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from workbench.languages.cuda_cpp.host_code.declarations import Declaration, ExecutionSpace
from workbench.languages.cuda_cpp.host_code.macros import Macros
from workbench.languages.cuda_cpp.host_code.tokens import Token, free_names, is_word, unconditional

# Traits are not listed, since device code may select a declaration that tests one.
HOST_TYPE = re.compile(
    r"std::(?:(?:basic_|w)?string(?:_view)?|vector|deque|list|(?:priority_)?queue|stack|array|tuple"
    r"|pair|(?:unordered_)?(?:multi)?(?:map|set)|complex|optional|variant|function|hash|\w+_ptr"
    r"|\w*stream|cout|cerr|\w*mutex|thread|exception|\w+_error|chrono|filesystem|\w*literals"
    r"|mt19937\w*|\w+_distribution)|(?:torch|at)::Tensor|thrust::(?:host|device)_vector"
)
# A variable that is made with one of these gets its value at run time.
_RUN_TIME = {"dim3", "getenv", "atoi", "rand", "time"}


def mark_host_only(declarations: list[Declaration], namespaces: set[str], macros: Macros) -> None:
    """Make host code of each declaration that needs a host type or host code, at any remove."""
    named: dict[str, list[Declaration]] = defaultdict(list)
    for each in declarations:
        for name in each.names if each.introduces_names else ():
            named[name].append(each)
    scopes = {"", *namespaces, *(n for each in declarations if each.members for n in each.names)}
    using = (d for d in declarations if d.kind in ("using", "namespace") and not d.introduces_names)
    # These libraries have an `array` or a `tuple` too.
    uses_std = {"std", "cuda", "cute", "thrust"} & {n for d in using for n in d.uses} == {"std"}
    parameters = {name for each in declarations for name in _template_parameters(each)}
    users, pending = defaultdict(list), []
    for each in (d for d in declarations if d.role is ExecutionSpace.SHARED or d.optional):
        is_alone = all(named.get(name) == [each] and name != "operator" for name in each.names)
        for scope, name, following in _references(_deciding_tokens(each, is_alone)):
            is_type = is_word(following) or following in ("<", "::", "&")
            in_std = uses_std and is_type and name not in parameters
            full = f"{scope or ('std' if in_std else '')}::{name}"
            if name in macros.named or scope in macros.named or (scope == "std" and scope in named):
                continue
            if name in named and scope in scopes:
                # A class or a function needs a type, unless it only points to one.
                needs_type = named[name][0].kind in ("type", "using") and following != "*"
                if needs_type or each.kind not in ("type", "function"):
                    users[name].append(each)
            elif HOST_TYPE.fullmatch(full) or (
                # In `sizeof(dim3)`, nothing is made.
                name in _RUN_TIME and following != ")" and _is_computed(each)
            ):
                pending.append((each, full.lstrip(":")))
    for_device = {name: {each for each in all_ if not each.is_host} for name, all_ in named.items()}
    pending += [(each, "") for each in declarations if each.is_host]
    while pending:
        each, cause = pending.pop()
        each.role, each.needs = ExecutionSpace.HOST, each.needs or cause
        for name in users.keys() & each.names:
            for_device[name].discard(each)
            if not for_device[name]:
                pending += [(user, name) for user in users.pop(name) if not user.is_host]


def _template_parameters(each: Declaration) -> set[str]:
    """Return those of a class. In its members, one that is called `list` is not `std::list`."""
    head = each.head if each.kind == "type" else []
    return {token.text for token in head} - {head[at].text for at in free_names(head)}


def _is_computed(each: Declaration) -> bool:
    return each.kind == "variable" and not each.is_member and "constexpr" not in each.uses


def _deciding_tokens(each: Declaration, is_alone: bool) -> list[Token]:
    """If another has its name, that one could silently take its place. So only its head counts."""
    if each.members:
        marked = (m for m in each.members if m.role is ExecutionSpace.DEVICE)
        fields = [m for m in marked if m.kind != "function"] if not each.specializes else []
        head = each.head if each.kind == "type" else []
        return head + [token for field in fields for token in _deciding_tokens(field, True)]
    if is_alone or _is_computed(each) or each.kind == "using":
        return each.tokens
    return list(takewhile(lambda token: token.text != "=", each.head))


def _references(tokens: list[Token]) -> Iterator[tuple[str, str, str]]:
    """Yield each name that every config looks up, between its scope and the next token."""
    tokens = unconditional(tokens)
    texts = [*(token.text for token in tokens), "", "", "", ""]
    # To compare with a host type is not to use it.
    for at in free_names(tokens) if {"is_same", "is_same_v"}.isdisjoint(texts) else ():
        scope = texts[at - 2] if texts[at - 1] == "::" else ""
        if not scope or texts[at - 4] != "cuda":
            yield scope, texts[at], texts[at + 1]
