"""What a header that is not found may have decided, so that skipping it would change the kernel."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from workbench.languages.cuda_cpp.host_code.conditions import OPENING
from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.includes import Include
from workbench.languages.cuda_cpp.host_code.reach import Reach
from workbench.languages.cuda_cpp.host_code.survey import File, Survey
from workbench.languages.cuda_cpp.host_code.tokens import Directive, words

# With a number, this names an include in a compiler's log.
MARK = "__wb_missing_header_"
# With a macro's name, this is defined if the user has said with -U that the macro is not.
UNSET = "__wb_unset_"
# The compiler sets these, or they mean the same whichever header does.
_STANDARD = re.compile(
    r"defined|true|false|__cplusplus|__has_\w+|__cpp_\w+|_(?:WIN\d+|MSC_\w+|OPENMP|LP64|M_\w+)"
    r"|__(?:CUDA|NVCC|NVRTC|HIP|GNU|clang|INTEL|APPLE|MINGW|CYGWIN|STDC|LP64|SIZEOF)\w*"
    r"|__(?:linux|unix|x86_64|aarch64|arm|i386|powerpc64)(?:__)?|WIN(?:32|64)|CUDA(?:RT)?_VERSION"
    r"|M_(?:E|PI|PI_[24]|SQRT2|LN2)|NULL|TRUE|FALSE|(?i:min|max)|WB_GRID_STRIDE"
)


class Stake(NamedTuple):
    """Why device code may depend on an include.

    It does whatever is defined if there is a `reason`, and else unless all the `macros` are set.
    """

    include: Include
    reason: str
    macros: tuple[str, ...]

    def errors(self, number: int) -> str:
        """Return the lines that stop a compiler which has looked for the header in vain."""
        error = f"#error {MARK}{number}\n"
        unset = (f"(!defined({name}) && !defined({UNSET}{name}))" for name in self.macros)
        return error if self.reason else f"#if {' || '.join(unset)}\n{error}#endif\n"


@dataclass
class _Group:
    """An #if with its branches. `step` counts the includes of absent files that come before it.

    Of the macros that are `tested`, the `open` ones have not been set by then. `branches` has the
    macros that each branch is sure to set, and `sets` those that any of them may.
    """

    step: int
    start: int
    tested: set[str] = field(default_factory=set)
    open: set[str] = field(default_factory=set)
    branches: list[set[str]] = field(default_factory=lambda: [set()])
    sets: set[str] = field(default_factory=set)
    has_else: bool = False
    has_device_code: bool = False


def stakes(found: Survey, reach: Reach) -> dict[Include, Stake]:
    """Return what depends on each include that is of no known library, where anything does."""
    if not any(each.unknown for file in found.files for each in file.outside):
        return {}
    walk = _Walk(found, reach)
    deciding = walk.deciding_groups()
    result = {}
    for step, (include, reason) in enumerate(walk.includes):
        macros = sorted({name for group in deciding if group.step > step for name in group.open})
        if reason or macros:
            result[include] = Stake(include, reason, tuple(macros))
    return result


class _Walk:
    """Reads the preprocessor lines in the order in which the compiler does."""

    def __init__(self, found: Survey, reach: Reach) -> None:
        self._found, self._reach = found, reach
        self._unread = {file.path: file for file in found.files[1:]}
        self._stack, self._closed = [_Group(0, 0)], list[_Group]()
        self.includes: list[tuple[Include, str]] = []
        # A stack of files, since includes may nest more deeply than Python's calls.
        reading = [self._read(found.files[0])]
        while reading:
            if included := next(reading[-1], None):
                reading.append(self._read(included))
            else:
                reading.pop()

    def deciding_groups(self) -> list[_Group]:
        """Return those that hold device code, or set a macro that such code or groups depend on."""
        needed, deciding, others = set(self._reach.used), list[_Group](), self._closed
        while more := [g for g in others if g.has_device_code or not needed.isdisjoint(g.sets)]:
            taken = set(map(id, more))
            others = [group for group in others if id(group) not in taken]
            deciding += more
            needed.update(*(group.tested for group in more))
        return deciding

    def _read(self, file: File) -> Iterator[File]:
        """Yield each file that this one includes, which must be read before it goes on."""
        kept = [each for each in file.declarations if each in self._reach.kept]
        starts = [each.start for each in kept]
        inside, outside = dict(file.inside), {each.start: each for each in file.outside}
        live, depth = {each.start for each in file.reading.live}, len(self._stack)

        def is_within_code(place: int) -> bool:
            before = bisect_left(starts, place)
            return before > 0 and kept[before - 1].end > place

        self._stack[-1].has_device_code |= bool(kept)
        for each in _without_guard(file, self._reach):
            group, is_own = self._stack[-1], len(self._stack) > depth
            if each.name in OPENING:
                self._stack.append(_Group(len(self.includes), each.start))
            elif each.name in ("elif", "else") and is_own:
                group.branches.append(set())
                group.has_else |= each.name == "else"
            elif each.name == "endif" and is_own:
                holds = bisect_left(starts, group.start) != bisect_left(starts, each.start)
                group.has_device_code |= holds or is_within_code(group.start)
                self._close()
            elif each.start not in live:
                continue
            elif each.name in ("define", "undef") and each.rest:
                group.branches[-1].add(each.rest[0].text)
                group.sets.add(each.rest[0].text)
            elif each.name == "pragma" and "pack" in words(each.rest):
                group.has_device_code = True
            elif each.start in inside and inside[each.start] in self._unread:
                yield self._unread.pop(inside[each.start])
            elif (include := outside.get(each.start)) and include.unknown:
                earlier = kept[: bisect_left(starts, each.start)]
                self.includes.append((include, _reason(earlier, is_within_code(each.start))))
            if each.name in (*OPENING, "elif") and each.start in live:
                self._test(each)
        while len(self._stack) > depth:
            self._close()

    def _test(self, directive: Directive) -> None:
        group, pending, expanded = self._stack[-1], list(_expanded(directive)), set[str]()
        while pending:
            if (name := pending.pop()) not in expanded and not _STANDARD.fullmatch(name):
                expanded.add(name)
                pending += self._found.macro_uses.get(name, ())
        for name in (_tested(directive) | expanded) - group.tested:
            if _STANDARD.fullmatch(name):
                continue
            group.tested.add(name)
            if not any(name in outer.branches[-1] for outer in self._stack):
                group.open.add(name)

    def _close(self) -> None:
        group = self._stack.pop()
        outer = self._stack[-1]
        if group.has_else:
            outer.branches[-1] |= set.intersection(*group.branches)
        outer.sets |= group.sets
        outer.has_device_code |= group.has_device_code
        self._closed.append(group)


def _tested(directive: Directive) -> set[str]:
    """The words of `__has_include(<a/b.h>)` and its kin are no macros."""
    text = " ".join(token.text for token in directive.rest if not token.text.startswith('"'))
    return set(re.findall(r"(?<![\w.'])[A-Za-z_]\w*", re.sub(r"\b__has_\w+ \([^)]*\)", "", text)))


def _expanded(directive: Directive) -> set[str]:
    """Return the macros whose values count, and not only whether they are defined."""
    text = " ".join(token.text for token in directive.rest if directive.name in ("if", "elif"))
    return _tested(directive) & set(re.findall(r"\w+", re.sub(r"\bdefined[ (]+\w+", "", text)))


def _without_guard(file: File, reach: Reach) -> list[Directive]:
    """Return a file's preprocessor lines. An include guard decides nothing, so it is left out."""
    lines, tokens = file.reading.directives, file.reading.tokens
    depths = list(accumulate((each.name in OPENING) - (each.name == "endif") for each in lines))
    # The last line closes a group that starts here, and nothing follows it.
    first = max((at + 1 for at, depth in enumerate(depths[:-1]) if not depth), default=0)
    last_token = tokens[-1].end if tokens else 0
    if len(lines) < first + 3 or depths[-1] or last_token > lines[-1].start:
        return lines
    test, definition = lines[first : first + 2]
    names = {token.text for token in definition.rest[:1] if definition.name == "define"}
    is_guard = names and _tested(test) - {"defined"} == names and names.isdisjoint(reach.used)
    # A header may hold nothing but a macro's default.
    has_more = len(lines) > first + 3 or last_token > test.start
    return lines[:first] + lines[first + 1 : -1] if is_guard and has_more else lines


def _reason(earlier: list[Declaration], is_within_code: bool) -> str:
    if is_within_code:
        return "it is included in the middle of device code"
    for each in earlier:
        if each.names and each.tokens[0].text == "template" and "__global__" not in each.uses:
            return f"it may specialize the template '{each.names[0]}' above it"
    return ""
