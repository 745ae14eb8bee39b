"""Latency, occupancy and registers."""

import workbench as wb
from workbench.teaching import Exercise, Question

enough = Question(
    "under half",
    why="A thread spends most of its time waiting for memory. It takes many to keep that busy.",
    mistakes={
        "all": "Every SM has work, but an SM can hold 2,048 threads. What do these 256 mostly do?",
        "most": "Less than that. A read takes long, and 8 warps cannot hide that.",
    },
)

blocks = Question(
    4,
    why="A block needs 256 * 64 = 16,384 registers. Four have 32 warps, which is 50% occupancy.",
    mistakes={
        8: "There are places for the warps of 8. Are there registers for them?",
        32: "That is only one of the limits. The lowest one counts.",
    },
    hint="Divide each of the SM's resources by what a block needs, and take the least.",
)

capped = Question(
    "slower",
    why="64 sums cannot live in 32 registers, so the innermost loop goes through memory.",
    mistakes={
        "faster": "There are more warps, but where do a thread's 64 sums go?",
        "the same": "The cap changes the code. Where do a thread's 64 sums go?",
    },
)


def _budget(answer: float) -> str | None:
    registers = int(answer)
    if registers != answer:
        return "A thread has a whole number of registers."
    if not 1 <= registers <= 255:
        return "A thread has from 1 to 255 registers."
    if (fit := wb.occupancy("sm_90", 256, registers).blocks_per_sm) < 3:
        return f"With {registers}, there is room for only {fit}. Registers are given out in eights."
    with_more = wb.occupancy("sm_90", 256, registers + 1).blocks_per_sm
    return f"{fit} blocks fit, but three would with more registers too." if with_more >= 3 else None


budget = Exercise(_budget, why="65,536 / 768 is 85, but registers are given out in eights.")
