"""Grid-stride loops, the lean grid, and waves."""

import math
from collections.abc import Callable

import numpy as np

import workbench as wb
from workbench.teaching import Exercise, Question, first_mistake

passes = Question(
    5,
    why="A pass covers 8 * 256 = 2,048 elements. Four leave 1,808 for a fifth.",
    mistakes={
        4: "Four passes cover 8,192 elements. Some thread must do the rest.",
        40: "That would be one block alone. The stride is the whole grid.",
        1250: "That is the elements for each block, which its 256 threads share.",
    },
    hint="How many elements does the whole grid cover in one pass?",
)
enough = Question(
    "under half",
    why="A thread spends most of its time waiting for memory. It takes many to keep that busy.",
    mistakes={
        "all": "Every SM has work, but an SM can hold 2,048 threads. What do these 256 mostly do?",
        "most": "Less than that. A read takes hundreds of cycles, and few are on their way.",
    },
)
fits = Question(
    False,
    why="It would take 3.9 billion blocks. And an `int` index would overflow long before.",
    mistakes={True: "Divide 10¹² by 256, and compare that with the limit along x."},
)
one_more = Question(
    (1, 2),
    why="66 blocks leave half the SMs idle for one wave. The 133rd needs a wave of its own.",
    mistakes={
        (0.5, 1): "That holds if work can be spread at will. But a block runs whole on one SM.",
        (0.5, 2): "133 is right. Does a block end any sooner because other SMs are idle?",
        (1, 1): "66 is right. When can the 133rd block start?",
    },
    hint="Count the waves, each of which takes T.",
    rtol=0.1,
)


def _loop(kernel: wb.Kernel) -> str | None:
    for blocks, block in ((1, 64), (3, 64), (16, 96)):
        x = np.arange(1000, dtype="int32")
        cmd = kernel[blocks](x, 1000, block_dim=block, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"x": x + 1}):
            return (
                "Each thread needs a start of its own, and a step past all other threads. "
                f"With 1,000 elements and a grid of {blocks} × {block} threads:\n{mistake}"
            )
    if wb.trace(cmd, blocks=[1]).to_frame().empty:
        return "The result is right, but block 1 has nothing to do. Let the grid share the work."
    return None


loop = Exercise(_loop, why="It is right on every grid, so you are free to choose the fastest.")


def _efficiency(function: Callable[[int, int, int], float]) -> str | None:
    for blocks, sms, per_sm, waves in (
        (66, 132, 1, 1),
        (133, 132, 1, 2),
        (500, 100, 4, 2),
        (800, 100, 4, 2),
    ):
        places, got = waves * sms * per_sm, function(blocks, sms, per_sm)
        if not math.isclose(got, blocks / places, abs_tol=0.006):
            return (
                f"`efficiency({blocks}, {sms}, {per_sm})` gives {got:.3g}. Those blocks take "
                f"{waves} × {sms * per_sm} places, in whole waves, and fill {blocks / places:.3g}."
            )
    return None


efficiency = Exercise(_efficiency, why="One block too many wastes half of 2 waves, but 1% of 100.")
