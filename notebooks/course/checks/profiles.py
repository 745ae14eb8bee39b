"""Reading a profile."""

from collections.abc import Callable

import numpy as np

import workbench as wb
from course.checks.data import irregular
from course.checks.traces import uncoalesced
from workbench.teaching import Exercise, Question, first_mistake

bound = Question(
    "latency",
    why="No unit is anywhere near its peak, so the kernel must be waiting for most of the time.",
    mistakes={
        "compute": "Compute is the busier of the two. But is a unit that works at 6% a limit?",
        "memory": "It may well wait for memory. But is the memory anywhere near its peak?",
    },
)
next_fault = Question(
    (10, 32),
    why="It reads a column of the tile, which lies in one bank. Lesson 7's padding fixes that.",
    mistakes={
        (7, 1): "Line 7 has the most samples, but no fault. Read the profile's first cause.",
        (7, 32): "Line 7 has the most samples, but no conflict. Look at `bank_conflicts`.",
    },
    hint="The verdict, `tiled.verdict`, has both numbers.",
)
headroom = Question(
    1 / 0.69,
    why="100 / 69 is about 1.45. To gain more, you would have to move fewer bytes.",
    mistakes={
        1.31: "31% of the peak is unused. But compare that with the 69% that it has now.",
        0.31: "That is the share that is unused. How many times 69% is 100%?",
    },
    hint="At best it would run at 100% of the peak. How many times 69% is that?",
    rtol=0.04,
)


def _busiest(busiest_line: Callable[[wb.Profile], int]) -> str | None:
    for name in ("transpose_naive", "transpose_padded", "reduce_divergent"):
        profile = wb.library[name].recorded_profile()
        shares, got = profile.to_frame().set_index("line")["share"], busiest_line(profile)
        if got != int(got):
            return f"You give {got:.2f}, which is no line's number. Is it the line's share?"
        if got != shares.idxmax():
            return (
                f"For {name} you give line {got:g}, which has {shares.get(got, 0):.0%} of the "
                f'samples. Another has {shares.max():.0%}. Try `table.sort_values("share")`.'
            )
    return None


busiest = Exercise(_busiest, why="That line is the first place to look, in a kernel of any length.")


def _sums(kernel: wb.Kernel) -> str | None:
    for x, question in (
        (np.abs(8 * irregular(256, 256)), "Does each thread loop over the rows of its column?"),
        (np.ones((256, 288), "float32"), "The last block has spare threads. What do they do?"),
        (irregular(256, 288), "Does it work for fractions, and for any length of row?"),
    ):
        n = x.shape[1]
        cmd = wb.launch(kernel, n, [x, 0 * x[0], n], block_dim=256, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"sums": x.sum(axis=0)}):
            return f"{question} With n = {n}:\n{mistake}"
    if "atomic" in set(wb.trace(cmd).to_frame()["access"]):
        return "The sums are right. But a column has only one thread now, so it needs no atomic."
    return uncoalesced(cmd)


sums = Exercise(
    _sums,
    why="Its reads are coalesced, and no two threads share a sum. But it has far fewer threads, so "
    "its own profile may now ask for a larger grid.",
)
