"""Finds the host functions whose existence device code tests, as with `void_t` or `requires`.

Without their declarations, such a test would silently give the other answer.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile

from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.host_types import HOST_TYPE
from workbench.languages.cuda_cpp.host_code.tokens import free_names, partners

_NOT_FOR_A_DECLARATION = {"inline", "__inline__", "__forceinline__", "__host__", "extern"}
_VIRTUAL = {"virtual", "override", "final"}


def probed(
    declarations: Iterable[Declaration], kept: Collection[Declaration], used: Collection[str]
) -> list[Declaration]:
    """Return those host functions, and the host classes that have one, for the `used` types."""
    counts = Counter(name for each in kept for name in each.names)
    overloaded = {name for name, count in counts.items() if count > 1}
    names = {name for each in kept for name in _tested_names(each, overloaded)}
    types = {name for each in kept if each.kind == "type" for name in each.names}
    found = []
    for each in declarations if names else ():
        tested = [m for m in each.with_members() if m.kind == "function" and names & {*m.names}]
        if each in kept:
            found += [m for m in tested if m.is_host and m.names != [m.owner]]
        elif each.kind == "type":
            found += [each] if tested and any(name in used for name in each.names) else []
        elif each.is_host and tested and not each.owner and types & {t.text for t in each.head}:
            found.append(each)
    return found


def stand_in(host: Declaration) -> str:
    """Return a declaration that device code can see, or an error where none can be written."""
    name, texts = host.names[0], [token.text for token in host.head]
    before = list(takewhile(name.__ne__, texts))
    if host.kind == "type" or "auto" in before or _has_host_type(before):
        return (
            f'static_assert(false, "Device code tests what {name} has or is, but that is host '
            'code, which NVRTC cannot read. Install nvcc, or take that test out.");'
        )
    if _has_host_type(texts):
        # Device code has no such argument to test it with.
        return ""
    words = [each for each in (*before, "__device__", *texts[len(before) :]) if each != ";"]
    text = " ".join(each for each in words if each not in _NOT_FOR_A_DECLARATION | _VIRTUAL)
    return text.removesuffix("= 0") + ";"


def _has_host_type(texts: list[str]) -> bool:
    return "FILE" in texts or HOST_TYPE.search(" ".join(texts).replace(" :: ", "::")) is not None


def _tested_names(declaration: Declaration, overloaded: Collection[str]) -> Iterator[str]:
    """Yield what a template calls, or takes the address of, where it may fail without an error."""
    tokens, uses = declaration.tokens, declaration.uses
    if uses.isdisjoint(("decltype", "requires")) or tokens[0].text != "template":
        return
    if declaration.kind == "type" and "concept" not in uses:
        tokens = declaration.head
    has_no_other = declaration.kind == "function" and not {*declaration.names} & {*overloaded}
    body = 0 if has_no_other else len(declaration.head)
    texts, pairs, free = [t.text for t in tokens], partners(tokens), set(free_names(tokens))
    for at, text in enumerate(texts):
        if text == "requires" or (text == "decltype" and at < body):
            end = pairs.get(at + 1, at)
            if text == "requires" and texts[end + 1 : end + 2] == ["{"]:
                end = pairs.get(end + 1, end)
            used = (i for i in range(at, end) if i in free or texts[i - 1] in (".", "->"))
            yield from (texts[i] for i in used if texts[i + 1] in ("(", ")", "<"))
