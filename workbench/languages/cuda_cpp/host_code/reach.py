"""Decides which declarations stay: device code, and whatever it names at any remove."""

from __future__ import annotations

from collections.abc import Iterable

from workbench.languages.cuda_cpp.host_code.declarations import Declaration, ExecutionSpace
from workbench.languages.cuda_cpp.host_code.includes import LIBRARY_NAMESPACES
from workbench.languages.cuda_cpp.host_code.probes import probed
from workbench.languages.cuda_cpp.host_code.survey import Survey
from workbench.languages.cuda_cpp.host_code.tokens import free_names, is_word, words

_LONGEST_PASTED = 100
# C++, or a library, calls these where the source does not name them.
_IMPLICIT = {"operator", "begin", "end", "get", "swap"}


class Reach:
    """`kept` are the declarations that stay, and `used` the names in them and in their macros.

    `probed` is the host code whose existence those test.
    With `only_wanted`, a function or a type stays only if the `wanted` names lead to it.
    """

    def __init__(self, survey: Survey, wanted: Iterable[str], only_wanted: bool = False) -> None:
        self._survey = survey
        self.kept: set[Declaration] = set()
        self.used: set[str] = set()
        doubtful = filter(_may_not_compile, survey.declarations if survey.whole else ())
        self._doubtful = {name for each in doubtful for name in each.names}
        self._follow([*wanted, "operator"])
        candidates = [each for each in survey.declarations if not each.is_host]
        for each in filter(lambda each: self._is_root(each, only_wanted), candidates):
            self._follow(self._keep(each))
        if self.used & survey.macros.pasting:
            self._follow([name for name in survey.declared if self._may_be_pasted(name)])
        for kind, stays in (("namespace", self._exists), ("assertion", self._checks_device_code)):
            for each in candidates:
                if each.kind == kind and stays(each):
                    self._follow(self._keep(each))
        self.probed = probed(survey.declarations, self.kept, self.used)
        for each in (each for each in self.probed if each.kind == "function"):
            self._follow(words(each.head))

    def _is_root(self, declaration: Declaration, only_wanted: bool) -> bool:
        """Device code that no kernel uses stays too, so that its mistakes are reported."""
        parts = [each for each in declaration.with_members() if not each.is_host]
        uses = set().union(*(each.uses for each in parts))
        if "thrust" in uses and "__global__" not in uses and declaration.names:
            return False
        may_be_host = declaration.optional or (declaration.kind == "type" and "std" in uses)
        on_demand = only_wanted or (self._survey.whole and may_be_host)
        if on_demand and self._is_used_by_name(declaration):
            return False
        functions = (each for each in parts if each.kind == "function")
        return any(each.role is ExecutionSpace.DEVICE for each in (declaration, *functions))

    def _is_used_by_name(self, declaration: Declaration) -> bool:
        """Tell whether code that never names it is sure to mean the same without it."""
        names, texts = declaration.names, [token.text for token in declaration.tokens]
        if len(names) != 1 or declaration.owner or names[0] not in texts:
            return False
        if not is_word(names[0]) or names[0] in _IMPLICIT or names[0] in self._survey.macro_uses:
            return False
        if declaration.kind == "function":
            # Any other specialization may be of a library's template.
            return "__global__" in texts or not declaration.specializes
        is_type = declaration.kind == "type" and declaration.role is ExecutionSpace.SHARED
        return is_type and not declaration.specializes

    def _keep(self, declaration: Declaration) -> list[str]:
        self.kept.add(declaration)
        tokens = declaration.tokens
        if own := declaration.uses & self._doubtful if declaration.kind == "function" else set():
            free = {tokens[at].text for at in free_names(tokens)}
            own = own.difference(free, *(token.hidden for token in tokens))
        names = list(declaration.uses - own)
        for member in declaration.members:
            if not member.is_host:
                names += self._keep(member)
        return names

    def _follow(self, names: Iterable[str]) -> None:
        pending = list(names)
        while pending:
            if (name := pending.pop()) in self.used:
                continue
            self.used.add(name)
            pending += self._survey.macro_uses.get(name, ())
            for each in self._survey.declared.get(name, ()):
                if each not in self.kept and not each.is_host:
                    pending += self._keep(each)

    def _may_be_pasted(self, name: str) -> bool:
        cuts = range(1, min(len(name), _LONGEST_PASTED))
        halves = ((name[:cut], name[cut:].lstrip("_")) for cut in cuts)
        return any(a in self.used and (b in self.used or b[:1].isdigit()) for a, b in halves)

    def _exists(self, directive: Declaration) -> bool:
        first, *inner = [t.text for t in directive.tokens[2:] if is_word(t.text)] or ["std"]
        if first == "std":
            return not inner
        if first in ("thrust", "cub"):
            unqualified = ("Block", "Warp") if first == "cub" else ()
            return any(name == first or name.startswith(unqualified) for name in self.used)
        known = {*self._survey.namespaces, *self._survey.macro_uses, *LIBRARY_NAMESPACES, "wb"}
        aliases = (each for each in self._survey.declared.get(first, ()) if each.kind == "using")
        return first in known or any(each.uses & known and not each.is_host for each in aliases)

    def _checks_device_code(self, assertion: Declaration) -> bool:
        """An assertion about constants guards the configs, though no kernel names them."""
        named = [each for name in assertion.uses for each in self._survey.declared.get(name, ())]
        strange = assertion.uses & {"torch", "at", "thrust", "dim3"} or any(
            name.startswith(("cuda", "CU")) and name not in self.used for name in assertion.uses
        )
        unused = (m for each in named if each not in self.kept for m in each.with_members())
        return not strange and not any(member.is_host for member in unused)


def _may_not_compile(declaration: Declaration) -> bool:
    """Such a one is not kept for the sake of a parameter or a local of the same name."""
    texts = {token.text for token in declaration.tokens}
    is_computed = declaration.kind == "variable" and ("(" in texts or "=" not in texts)
    needs = "std" in texts or (is_computed and "constexpr" not in texts)
    return needs and declaration.role is ExecutionSpace.SHARED
