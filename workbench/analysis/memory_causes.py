"""Causes that lie in how a kernel uses memory. Each rule returns its cause, or None."""

from __future__ import annotations

from workbench.analysis import estimate
from workbench.analysis.accesses import WASTEFUL
from workbench.analysis.estimate import ATOMICS, DRAM, ISSUE, L1, L2, LOAD_STORE, MEMORY_STALLS
from workbench.analysis.readings import Readings, worst_lines
from workbench.analysis.wording import VERBS, amount, at_lines, where
from workbench.model.launch.bounds import SECTOR
from workbench.model.results import metrics
from workbench.model.results.instructions import Instruction
from workbench.model.results.profile import Access, Cause
from workbench.support.text import size

# A model cannot tell whether a little waste matters.
_WASTEFUL_IN_A_MODEL = 1.9
# From here on, the atomics of one slice of L2 queue up.
_CONTENDED = 0.2
_SHARED_STALLS = "short_scoreboard", "mio_throttle"
_FOR_BANKS = (
    "Let the lanes of a warp use different banks, which are words 0 to 31 of every 32: pad each "
    "row of a tile by one element, swizzle its columns, or index it by threadIdx.x."
)
_FOR_COPIES = (
    "Let neighbouring lanes of the asynchronous copy move 128 bytes in a row, which start at a "
    "multiple of 128 in both memories. Swizzle the tile's columns: padding its rows shifts them."
)


def _wasteful(readings: Readings, space: str) -> list[Access]:
    """Return the plain reads and writes that take too much, the worst first."""
    limit = WASTEFUL if readings.measured else _WASTEFUL_IN_A_MODEL
    plain = (each for each in readings.in_space(space) if each.action != "atomic")
    found = (each for each in plain if each.used >= limit * each.fewest)
    return sorted(found, key=lambda each: -each.excess)


def _lines(accesses: list[Access]) -> tuple[int, ...]:
    return worst_lines((each.line, each.excess) for each in accesses)


def _is_a_copy(readings: Readings, access: Access) -> bool:
    code = readings.profile.instructions
    return any(each.opcode == "LDGSTS" and each.line == access.line for each in code)


def uncoalesced(readings: Readings) -> Cause | None:
    if not (wasteful := _wasteful(readings, "global")):
        return None
    worst, excess = wasteful[0], sum(each.excess for each in wasteful)
    used = sum(each.used for each in readings.in_space("global"))
    left, dram = 1 - excess / used, readings.dram_bytes or 1
    # DRAM moves two sectors at a time. Where the caches caught the waste, it has nothing to save.
    dram_left = min(max(SECTOR * (used - excess), dram - 2 * SECTOR * excess) / dram, 1)
    loads = {DRAM: dram_left, L2: max(left, dram_left * _dram_part_of_l2(readings)), L1: left}
    return Cause(
        "uncoalesced",
        _lines(wasteful),
        f"{where(worst.line)} {VERBS[worst.action]} {amount(worst.used / worst.requests)} sectors "
        f"per request, where {amount(worst.fewest / worst.requests)} would do. Of all the sectors "
        f"that the kernel asks for, {1 - left:.0%} are in excess.",
        _to_coalesce(readings, worst),
        estimate.gain(
            readings, loads, (1 - left) * readings.stalled(*MEMORY_STALLS, "mio_throttle")
        ),
    )


def _to_coalesce(readings: Readings, worst: Access) -> str:
    if _is_a_copy(readings, worst):
        return _FOR_COPIES
    if worst.used <= 2 * worst.requests:
        return (
            "Start each warp's bytes at a multiple of 32, and leave no gaps between them. With "
            "small elements, let each thread take four or more at once."
        )
    return readings.advice(
        "Let neighbouring threads use neighbouring elements: put threadIdx.x in the last index, "
        "store a struct of arrays in place of an array of structs, or go through a tile in shared "
        "memory.",
        "Let neighbouring threads, or a Triton block's neighbouring offsets, use neighbouring "
        "elements: go along the array's last axis, or store it transposed.",
    )


def _dram_part_of_l2(readings: Readings) -> float:
    """All that goes to or from DRAM passes through L2, and keeps that about as busy."""
    return min(readings.units.get(DRAM, 0) / (readings.units.get(L2) or 1), 1)


def _l1_left(readings: Readings, wavefronts: float) -> float:
    """L1 serves one pass through shared memory's banks per cycle and SM."""
    cycles = (readings.get(metrics.CYCLES) or 0) * (readings.get(metrics.MULTIPROCESSORS) or 0)
    busy = readings.units.get(L1)
    return max(1 - wavefronts / cycles / busy, 0) if cycles and busy else 1


def bank_conflicts(readings: Readings) -> Cause | None:
    if not (wasteful := _wasteful(readings, "shared")):
        return None
    worst, excess = wasteful[0], sum(each.excess for each in wasteful)
    share = excess / sum(each.used for each in readings.in_space("shared"))
    loads = {L1: _l1_left(readings, excess)}
    return Cause(
        "bank_conflicts",
        _lines(wasteful),
        f"{where(worst.line)} {VERBS[worst.action]} shared memory with "
        f"{amount(worst.used / worst.fewest)}-way bank conflicts. They make up {share:.0%} of the "
        "kernel's passes through shared memory.",
        _FOR_COPIES if _is_a_copy(readings, worst) else _FOR_BANKS,
        estimate.gain(readings, loads, share * readings.stalled(*_SHARED_STALLS)),
    )


def atomics(readings: Readings) -> Cause | None:
    found = filter(None, (_global_atomics(readings), _shared_atomics(readings)))
    return max(found, key=lambda cause: cause.gain or 0, default=None)


def _global_atomics(readings: Readings) -> Cause | None:
    every = readings.in_space("global")
    if not (own := [each for each in every if each.action == "atomic"]):
        return None
    share = sum(each.used for each in own) / sum(each.used for each in every)
    lines = worst_lines((each.line, each.used) for each in own)
    if readings.measured:
        if (busy := (readings.get(metrics.BUSIEST_ATOMICS) or 0) / 100) < _CONTENDED:
            return None
        # Floats at one address share a sector, but the hardware has to send each by itself.
        sent = readings.total(metrics.sectors("global", op) for op in ("atom", "red"))
        others = readings.total(metrics.sectors("global", op) for op in ("ld", "st"))
        share = sent / (sent + others) if sent else share
        evidence = (
            f"Atomics queue up for the same addresses{at_lines(lines)}. The busiest slice of the "
            f"L2 cache works on them for {busy:.0%} of the time."
        )
    else:
        requests, busy = sum(each.requests for each in own), 0
        frequent = 3 * requests >= sum(each.requests for each in every)
        # More lanes than their sectors have words must be using the same ones.
        lanes = sum(readings.profile.active_lanes.get(x.line or 0, 0) * x.requests for x in own)
        if not frequent or lanes <= SECTOR // 4 * sum(each.used for each in own):
            return None
        evidence = f"The lanes of a warp make atomics on the same few bytes{at_lines(lines)}."
    waiting = max(share, busy / 0.85) * readings.stalled(*MEMORY_STALLS)
    loads = {ATOMICS: 0, L2: max(1 - share, _dram_part_of_l2(readings)), L1: 1 - share}
    advice = (
        "Combine the values first: in a register, then across the warp with shuffles or in shared "
        "memory. Then make one atomic per block."
    )
    return Cause("atomics", lines, evidence, advice, estimate.gain(readings, loads, waiting))


def _shared_atomics(readings: Readings) -> Cause | None:
    own = [each for each in readings.in_space("shared") if each.action == "atomic"]
    if not (own and readings.measured):
        return None
    # A float atomic in shared memory is a loop, in which lanes that collide try again.
    loops = {each.line for each in readings.profile.instructions if "CAST" in each.mnemonic}

    def retries(instruction: Instruction) -> bool:
        return instruction.line in loops and instruction.kind != "global memory"

    excess = sum(each.used if each.line in loops else each.excess for each in own)
    share = excess / sum(each.used for each in readings.in_space("shared"))
    issued = 1 - readings.share_of(readings.executed, retries) if loops else 1
    loads = dict.fromkeys(metrics.COMPUTE_UNITS, issued) | {L1: _l1_left(readings, excess)}
    lines = worst_lines((each.line, each.used) for each in own)
    return Cause(
        "atomics",
        lines,
        f"Atomics in shared memory collide{at_lines(lines)}. That makes up {share:.0%} of the "
        "kernel's passes through shared memory.",
        "Combine the values of a warp with shuffles first, or give each warp counters of its own.",
        estimate.gain(readings, loads, share * readings.stalled(*_SHARED_STALLS)),
    )


def local_memory(readings: Readings) -> Cause | None:
    lines = worst_lines((each.line, readings.executed(each)) for each in readings.on_local_memory())
    local = readings.total(metrics.sectors("local", op) for op in ("ld", "st"))
    advice = (
        "Local memory holds what does not fit in registers, and arrays whose indices are not known "
        "when compiling. Unroll the loops over such an array, keep fewer values at once, or raise "
        "maxnreg or __launch_bounds__."
    )
    if not readings.measured:
        evidence = f"The code keeps values in local memory{at_lines(lines)}."
        return Cause("local_memory", lines, evidence, advice) if lines else None
    if not local:
        return None
    in_global = sum(each.used for each in readings.in_space("global"))
    share, dram = local / (local + in_global), readings.dram_bytes or 1
    dram_left = min(max(SECTOR * in_global, dram - SECTOR * local) / dram, 1)
    requests = readings.total(metrics.requests("local", op) for op in ("ld", "st"))
    # Each access comes with about one more instruction, for its address.
    instructions = readings.get(metrics.INSTRUCTIONS)
    issued = max(1 - 2 * requests / instructions, 0.2) if instructions else 1
    loads = dict.fromkeys((L1, LOAD_STORE), 1 - share) | dict.fromkeys(
        (ISSUE, estimate.INTEGER), issued
    )
    loads |= {DRAM: dram_left, L2: max(1 - share, dram_left * _dram_part_of_l2(readings))}
    return Cause(
        "local_memory",
        lines,
        f"The kernel moves {size(SECTOR * local)} to and from local memory{at_lines(lines)}. That "
        f"is {share:.0%} of its traffic through the L1 cache.",
        advice,
        estimate.gain(readings, loads, share * readings.stalled(*MEMORY_STALLS)),
    )
