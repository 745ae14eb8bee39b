"""A source and its headers with the host code blanked, so that the rest keeps its lines."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from workbench.devices.compiling.headers import STANDARD_HEADERS, Headers
from workbench.languages.cuda_cpp.host_code import probes, statics
from workbench.languages.cuda_cpp.host_code.declarations import Declaration
from workbench.languages.cuda_cpp.host_code.includes import Include
from workbench.languages.cuda_cpp.host_code.missing import Stake, stakes
from workbench.languages.cuda_cpp.host_code.prologue import TORCH_NAMES, implied, standard_macros
from workbench.languages.cuda_cpp.host_code.reach import Reach
from workbench.languages.cuda_cpp.host_code.survey import Survey
from workbench.languages.cuda_cpp.host_code.tokens import Site, words

# NVRTC takes a plain constexpr function for host code. The macro is as long as the keyword.
_CONSTEXPR = "__wb_cexp"
_PROLOGUE = (
    f"#define {_CONSTEXPR} __host__ __device__ constexpr\ntemplate <int> struct __wb_host_only;\n"
)
_LASTING_PRAGMAS = {"pack", "push_macro", "pop_macro"}
# A backslash at the end of a line stays, since it may continue a macro.
_VISIBLE = re.compile(r"(?:[^\n\t\\]++|\\(?![ \t]*+\n))+")

# A span to blank, and what to write at its start.
_Edit = tuple[Site, str]


@dataclass(frozen=True)
class DeviceCode:
    """What the compilers read. `headers` has those that were changed or made.

    `optional` includes are read on a device that has them, and `omitted` ones on none. `stakes`
    are the optional ones without which device code may differ, and so does not compile.
    """

    source: str
    prologue: str = ""
    headers: tuple[tuple[Path, str], ...] = ()
    omitted: tuple[Include, ...] = ()
    optional: tuple[Include, ...] = ()
    stakes: tuple[Stake, ...] = ()


def device_code(found: Survey, wanted: set[str], only_wanted: bool = False) -> DeviceCode:
    """`wanted` are names from outside the source: the kernel's own, and those in macros' values.

    With `only_wanted`, the device functions and types that those do not lead to are blanked too.
    """
    extra = wanted & (standard_macros().keys() | TORCH_NAMES)
    if found.whole or only_wanted:
        extra |= {name for name in wanted if name in found.declared or name in found.macro_uses}
    if found.whole and not only_wanted:
        extra -= _reach(found).used
    return _device_code(found, frozenset(extra), only_wanted)


@lru_cache(maxsize=16)
def _reach(found: Survey) -> Reach:
    return Reach(found, ())


@lru_cache(maxsize=32)
def _device_code(found: Survey, wanted: frozenset[str], only_wanted: bool) -> DeviceCode:
    reach = Reach(found, wanted, only_wanted) if wanted or only_wanted else _reach(found)
    editor = _Editor(found, reach, stakes(found, reach))
    texts = _applied(found, editor.edits(found.whole or only_wanted))
    changed = {f.path: texts[f.path] for f in found.files if f.path and texts[f.path] != f.text}
    prologue = "#define __WB_WITH_LIBCUXX\n" * any(each.brings_libcuxx for each in editor.optional)
    if any(statics.KEYWORD in text for text in texts.values()):
        prologue += statics.PROLOGUE
    prologue += (_PROLOGUE if found.whole else "") + implied(found, reach.used)
    includes = tuple(editor.omitted), tuple(editor.optional), tuple(editor.stakes.values())
    return DeviceCode(texts[None], prologue, tuple((changed | editor.shims).items()), *includes)


def code_for_configs(found: Survey, headers: Headers) -> tuple[str, dict[Path, str]]:
    """Return the source and the headers without what no config can make a kernel use.

    A config's value may name any type or macro, so those stay even if no kernel uses them.
    """
    edits: list[_Edit] = []
    if found.whole:
        host = (m for each in found.declarations for m in each.with_members() if m.is_host)
        edits += [edit for each in host for edit in _blanked(found, each.site)]
        names = (macro.name for file in found.files for macro in file.macros)
        edits += [(name.sites[0], "") for name in names if name.text not in _reach(found).used]
    texts = _applied(found, edits)
    return texts[None], dict(headers.files) | {path: text for path, text in texts.items() if path}


@dataclass
class _Editor:
    found: Survey
    reach: Reach
    stakes: dict[Include, Stake]
    shims: dict[Path, str] = field(default_factory=dict)
    omitted: list[Include] = field(default_factory=list)
    optional: list[Include] = field(default_factory=list)

    def edits(self, whole: bool) -> Iterator[_Edit]:
        kept = self.reach.kept if whole else self.found.declarations
        yield from self._without_host_code() if whole else ()
        yield from ((site, statics.KEYWORD) for site in statics.in_functions(kept))
        for number, file in enumerate(self.found.files):
            for each in file.outside:
                yield Site(number, each.start, each.end), self._in_place_of(each, whole)

    def _in_place_of(self, include: Include, whole: bool) -> str:
        if include.for_host or (whole and include.unused(self.reach.used)):
            self.omitted.append(include)
            return ""
        # Three lines in its place would need a #line, which a false #if would skip.
        name, stake = f"__wb_include_{len(self.shims)}.h", self.stakes.get(include)
        errors = stake.errors(list(self.stakes).index(include)) if stake else ""
        self.shims[STANDARD_HEADERS / name] = include.if_present(self.reach.used, errors)
        self.optional.append(include)
        return f"#include <{name}>"

    def _without_host_code(self) -> Iterator[_Edit]:
        kept = self.reach.kept
        # One call of a macro may need the text with which another makes host code.
        needed = {each.site for each in kept}
        for each in (*self.found.declarations, *(m for parent in kept for m in parent.members)):
            if each.site and each.site not in needed:
                tested = probes.stand_in(each) if each in self.reach.probed else ""
                yield from _blanked(self.found, each.site, self._stand_in(each, each.site) + tested)
            elif each.constexpr and (keyword := self._written(each.constexpr)).isidentifier():
                marked = _CONSTEXPR if keyword == "constexpr" else f"{keyword} __host__ __device__"
                yield each.constexpr, marked

    def _written(self, site: Site) -> str:
        """A macro that is given from outside is in no file."""
        return "".join(f.text[site.start : site.end] for f in self.found.files[site.file :][:1])

    def _stand_in(self, host: Declaration, site: Site) -> str:
        """Keep what a method does to a class's layout and initialization, and what a type hides."""
        texts = [token.text for token in host.tokens if token.text not in ("inline", "__host__")]
        if host.needs and host.kind in ("type", "using") and host.introduces_names:
            return "".join(f"struct {name};" for name in host.names if name in self.reach.used)
        if host.is_member and host.kind in ("function", "macro") and "virtual" in texts:
            return f"__device__ virtual void __wb_host_only_{site.start}() {{}}"
        if not host.is_member or host.names != [host.owner] or "~" in texts:
            return ""
        # In a macro's definition, a parameter may stand for the class.
        in_macro = site.start != host.start and re.search(r"([\w#]+)\s*\(", self._written(site))
        owner = in_macro[1] if in_macro else host.owner
        if texts[1:] == ["(", ")", "{", "}"]:
            return f"__host__ __device__ {owner}() {{}}"
        first = [text for text in texts[texts.index("(") + 1 :] if text != "const"][:2]
        is_copy = first in ([host.owner, "&"], [host.owner, "&&"])
        return "" if is_copy else f"__device__ {owner}(__wb_host_only<{site.start}>&);"


def _blanked(found: Survey, site: Site | None, text: str = "") -> Iterator[_Edit]:
    """Preprocessor lines stay, since a #define or an #if reaches beyond the declaration."""
    if site is None or site.file >= len(found.files):
        return
    directives = found.files[site.file].reading.directives
    index = bisect_left(directives, site.start, key=lambda each: each.start)
    while index < len(directives) and (directive := directives[index]).start < site.end:
        index += 1
        is_local = directive.name == "pragma" and words(directive.rest).isdisjoint(_LASTING_PRAGMAS)
        if directive.name != "include" and not is_local:
            yield site._replace(end=directive.start), text
            site, text = site._replace(start=directive.end), ""
    yield site, text


def _applied(found: Survey, edits: Iterable[_Edit]) -> dict[Path | None, str]:
    pieces, done = defaultdict[int, list[str]](list), defaultdict[int, int](int)
    for (number, start, end), written in sorted(edits, key=lambda e: (*e[0][:2], -e[0].end, e[1])):
        if start < done[number]:
            continue
        text = found.files[number].text
        blank = _VISIBLE.sub(lambda match: " " * len(match[0]), text[start:end])
        covered = min(len(written), len(blank) - len(blank.lstrip(" \t")))
        pieces[number] += [text[done[number] : start], written, blank[covered:]]
        done[number] = end
    return {f.path: "".join([*pieces[n], f.text[done[n] :]]) for n, f in enumerate(found.files)}
