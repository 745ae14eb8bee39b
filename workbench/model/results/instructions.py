"""A kernel's machine code (SASS), with what a profile found at each instruction."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import NamedTuple

_MNEMONIC = re.compile(r"(?:@!?U?P\w+\s+)?([A-Z][\w.]*)")
# By the kind of work, the opcodes that do it. Any other counts as integer arithmetic.
_KINDS = {
    "float32": "FADD FADD2 FCHK FFMA FFMA2 FMNMX FMUL FMUL2 FSEL FSET FSETP",
    "float64": "DADD DFMA DMNMX DMUL DSETP",
    "float16": "HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2",
    "tensor": "BGMMA BMMA DMMA HGMMA HMMA IGMMA IMMA OMMA QGMMA QMMA UTCHMMA UTCIMMA UTCQMMA",
    "special function": "MUFU",
    "conversion": "F2F F2FP F2I F2IP FRND I2F I2FP I2I",
    "global memory": "LD LDG LDGSTS ST STG UBLKCP UTMALDG UTMASTG",
    "shared memory": "LDS LDSM STS STSM",
    "local memory": "LDL STL",
    "constant memory": "LDC LDCU ULDC",
    "atomic": "ATOM ATOMG ATOMS RED REDG",
    "warp exchange": "MATCH REDUX SHFL VOTE VOTEU",
    "barrier": "BAR DEPBAR MEMBAR SYNCS WARPGROUP WARPSYNC",
    "control": "BPT BRA BREAK BRX BSSY BSYNC CALL EXIT JMP NANOSLEEP NOP RET YIELD",
}
_KIND_OF = {opcode: kind for kind, opcodes in _KINDS.items() for opcode in opcodes.split()}
_SAMPLED = re.compile(r"smsp__pcsamp_warps_issue_stalled_(\w+)(?<!_not_issued)")
# The counters' names for two reasons that sampling calls otherwise.
_REASONS = {"no_instructions": "no_instruction", "warpgroup_arrive": "gmma"}


def stall_reason(metric: str) -> str:
    """Return the reason that a metric of sampling counts, or nothing for any other metric."""
    match = _SAMPLED.fullmatch(metric)
    return _REASONS.get(match[1], match[1]) if match else ""


class InstructionCounts(NamedTuple):
    """Sums over a launch. `executed` counts warps, and `lanes` the threads that took part.

    `sectors` are of global memory, and `wavefronts` are passes through shared memory's banks. The
    fewest are what the same bytes would need if they lay side by side.
    """

    executed: int
    lanes: int
    sectors: int
    fewest_sectors: int
    wavefronts: int
    fewest_wavefronts: int


class Instruction(NamedTuple):
    """`lines` are of the user's source: its own first, and then the calls that it was inlined at.

    `stalls` has the samples that found a warp here, by reason. `counts` is None if not counted.
    """

    offset: int
    text: str
    lines: tuple[int, ...] = ()
    stalls: Mapping[str, int] = MappingProxyType({})
    counts: InstructionCounts | None = None

    @property
    def line(self) -> int | None:
        return self.lines[0] if self.lines else None

    @property
    def mnemonic(self) -> str:
        """The opcode with its modifiers, such as LDG.E.64."""
        match = _MNEMONIC.match(self.text)
        return match[1] if match else ""

    @property
    def opcode(self) -> str:
        return self.mnemonic.partition(".")[0]

    @property
    def kind(self) -> str:
        # The compiler also moves a constant into a register by adding it to 0 * 0 in float16.
        kind = "integer" if "-RZ, RZ," in self.text else _KIND_OF.get(self.opcode, "integer")
        converts_doubles = kind in ("conversion", "special function") and (
            "F64" in self.mnemonic or "64H" in self.mnemonic
        )
        return "float64" if converts_doubles else kind

    @property
    def samples(self) -> int:
        return sum(self.stalls.values())


def instruction_mix(instructions: Iterable[Instruction]) -> dict[str, int]:
    """Count each kind, most first: as executed if that was counted, and else as in the code."""
    mix = Counter[str]()
    for each in instructions:
        mix[each.kind] += each.counts.executed if each.counts else 1
    return dict((+mix).most_common())


def listing(instructions: Iterable[Instruction], source: str) -> str:
    """Return the instructions as text, with each line of source above those that come from it."""
    texts, rows, last = source.split("\n"), [], None
    for each in instructions:
        if each.line != last and (last := each.line):
            rows.append(f"// line {last}: {texts[last - 1].strip()}")
        rows.append(f"/*{each.offset:04x}*/  {each.text}")
    return "\n".join(rows) + "\n"
