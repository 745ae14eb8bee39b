"""Reads a source and the user's headers into declarations, before any config is known."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from workbench.devices.compiling.headers import STANDARD_HEADERS, Headers, display_name
from workbench.languages.cuda_cpp.host_code.conditions import Reading, read
from workbench.languages.cuda_cpp.host_code.declarations import (
    Declaration,
    ExecutionSpace,
    Splitter,
)
from workbench.languages.cuda_cpp.host_code.host_types import mark_host_only
from workbench.languages.cuda_cpp.host_code.includes import Include
from workbench.languages.cuda_cpp.host_code.macros import Macro, Macros, definitions
from workbench.languages.cuda_cpp.host_code.tokens import words

_INCLUDED = re.compile(r'\s*("[^"\n]+"|<[^>\n]+>)')


@dataclass(eq=False)
class File:
    """`path` is None for the source. `outside` are its includes of files that we do not have."""

    path: Path | None
    name: str
    text: str
    reading: Reading
    macros: list[Macro]
    inside: list[tuple[int, Path]] = field(default_factory=list)
    outside: list[Include] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)


@dataclass(eq=False)
class Survey:
    """`whole` tells whether there is any host code. `macro_uses` has the words in each macro."""

    files: list[File]
    declarations: list[Declaration]
    macros: Macros
    macro_uses: dict[str, set[str]]
    namespaces: set[str]
    declared: dict[str, list[Declaration]]
    whole: bool


@lru_cache(maxsize=16)
def survey(source: str, filename: str, headers: Headers, spaces: str) -> Survey:
    """`spaces` defines the macros from outside that stand for `__device__` or its kin."""
    files = _files(source, filename, headers)
    given = _file(None, "", spaces, len(files))
    macros = Macros(macro for file in (*files, given) for macro in file.macros)
    namespaces: set[str] = set()
    fragments: set[Path | None] = set()
    for file in files:
        splitter = Splitter(file.reading.tokens, macros)
        if file.path in fragments:
            # It is included in the middle of a declaration, so it is not a list of them.
            file.declarations = [Declaration("other", ExecutionSpace.DEVICE, 0, len(file.text))]
            file.declarations[0].uses = words(file.reading.tokens)
        else:
            file.declarations = splitter.split()
        namespaces |= splitter.namespaces
        starts = [each.start for each in file.declarations]
        for place, path in file.inside:
            if (at := bisect_right(starts, place)) and place < file.declarations[at - 1].end:
                fragments.add(path)
    top = [each for file in files for each in file.declarations]
    everything = [inner for each in top for inner in each.with_members()]
    _inherit_device(everything)
    _inherit_const(everything)
    whole = any(each.is_host or each.constexpr for each in everything) or any(
        each.for_host or each.unknown for file in files for each in file.outside
    )
    if whole:
        mark_host_only(everything, namespaces, macros)
    declared = defaultdict(list)
    for each in top:
        # After `#define NAME twice`, a function `NAME` may be called by either.
        bodies = (macro.body for name in each.names for macro in macros.named.get(name, ()))
        names = {*each.names, *(body[0].text for body in bodies if len(body) == 1)}
        if each.owner and each.role is ExecutionSpace.SHARED:
            names.add(each.owner)
        for name in names:
            declared[name].append(each)
    return Survey(
        files, top, macros, _macro_uses(files, everything), namespaces, dict(declared), whole
    )


def _files(source: str, filename: str, headers: Headers) -> list[File]:
    """Return the source and the user's headers, each after a file that includes it."""
    texts = dict(headers.files)
    libraries = _libraries(headers)
    files, seen = [_file(None, filename, source, 0)], set()
    for file in files:
        line, counted = 1, 0
        for directive in file.reading.live:
            if directive.name != "include" or not directive.rest:
                continue
            if not (match := _INCLUDED.match(file.text, directive.rest[0].start, directive.end)):
                continue
            spelled, name = match[1], match[1][1:-1]
            beside = [file.path.parent] if file.path and spelled[0] == '"' else []
            places = (Path(os.path.abspath(f / name)) for f in (*beside, *headers.folders))
            path = next((place for place in places if place in texts), None)
            if path is None and not os.path.isfile(STANDARD_HEADERS / name):
                line += file.text.count("\n", counted, directive.start)
                counted = directive.start
                file.outside.append(Include(name, spelled, file.name, line, counted, directive.end))
            elif path and not any(map(path.is_relative_to, libraries)):
                file.inside.append((directive.start, path))
                if path not in seen:
                    seen.add(path)
                    files.append(_file(path, display_name(path), texts[path], len(files)))
    return files


def _libraries(headers: Headers) -> set[Path]:
    """Return the folders to leave alone. A library that knows about NVRTC hides its host code."""
    own, *others = headers.folders
    found = {STANDARD_HEADERS}
    for path, text in headers.files:
        if "__CUDACC_RTC__" in text:
            holders = {f for f in others if path.is_relative_to(f) and not own.is_relative_to(f)}
            if not holders and path.parent != own and path.is_relative_to(own):
                holders = {own / path.relative_to(own).parts[0]}
            found |= holders
    return found


def _file(path: Path | None, name: str, text: str, number: int) -> File:
    reading = read(text, number)
    return File(path, name, text, reading, definitions(reading.live))


def _inherit_device(declarations: list[Declaration]) -> None:
    """A definition or an instance need not repeat the `__device__` of what it completes."""
    functions = defaultdict(list)
    for each in declarations:
        if each.kind == "function":
            functions[each.owner, *each.names].append(each)
    for group in functions.values():
        device = [each for each in group if each.role is ExecutionSpace.DEVICE]
        host = [each for each in group if each.is_host]
        defined = {each for each in group if each.tokens[-1].text == "}"}
        completing = defined if defined.isdisjoint(device) else set()
        if device and all(each.specializes or each in completing for each in host):
            for each in host:
                if "__host__" not in each.uses and all(t.text != "<<<" for t in each.tokens):
                    each.role = ExecutionSpace.DEVICE


def _inherit_const(declarations: list[Declaration]) -> None:
    """After `typedef const int cint;`, a `cint` is a constant."""
    types = {"decltype"}
    for each in declarations:
        if each.kind in ("type", "using") and "const" in each.uses:
            types.update(each.names if all(t.text != "*" for t in each.tokens) else ())
    for each in declarations:
        if each.kind == "variable" and each.is_host and each.uses & types:
            each.role = ExecutionSpace.SHARED


def _macro_uses(files: list[File], declarations: list[Declaration]) -> dict[str, set[str]]:
    """Host code that is blanked in a macro's definition uses nothing."""
    members = (member for each in declarations if not each.is_host for member in each.members)
    sites = {each.site for each in members if each.is_host and each.tokens[0].made_at}
    blanked = {(s.file, at) for s in sites if s for at in range(s.start, s.end)}
    uses: dict[str, set[str]] = defaultdict(set)
    for macro in (macro for file in files for macro in file.macros):
        body = (token for token in macro.body if (token.file, token.start) not in blanked)
        uses[macro.name.text] |= words(body).difference(macro.parameters or ())
    return dict(uses)
