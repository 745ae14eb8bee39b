"""Shared memory, races, atomics and banks."""

import numpy as np

import workbench as wb
from course.checks.traces import line_of
from workbench.teaching import Exercise, Question, first_mistake

proof = Question(
    False,
    why="Warps may keep one order for a thousand runs, and change it on another GPU or a busy one.",
    mistakes={True: "It shows that the warps ran in a harmless order, and not that they must."},
)

banks = Question(
    (1, 32),
    why="A row's floats lie in 32 banks. A column's are 32 floats apart, and so all in one.",
    mistakes={
        (32, 1): "It is the other way round. The last index is the one that steps float by float.",
        (1, 1): "`tile[t][j]` is float 32 * t + j. Which bank is that, for each t?",
    },
    hint="`tile[r][c]` is float 32 * r + c, and its bank is that modulo 32.",
)


def _race(kernel: wb.Kernel) -> str | None:
    x, total = np.arange(128, dtype="int32"), np.zeros(1, "int32")
    cmd = kernel[1](x, total, block_dim=128, device="cpu", record_cmd=True)
    mistake = first_mistake(cmd, {"total": x.sum()})
    return (
        mistake
        and f"The whole block must end one round before any of it starts the next.\n{mistake}"
    )


race = Exercise(_race, why="Each round now ends before the next one reads what it wrote.")


def _counting(kernel: wb.Kernel) -> str | None:
    for x, advice in (
        (np.ones(256, "float32"), "Many threads add 1 to `count`, and no addition may be lost."),
        (np.arange(-100, 200, dtype="float32") / 4, "Count only what is in `x`, and above zero."),
    ):
        inputs = [x, np.zeros(1, "int32"), x.size]
        cmd = wb.launch(kernel, x.size, inputs, block_dim=128, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"count": (x > 0).sum()}):
            return f"{advice}\nWith x = {x[0]:g}, {x[1]:g}, … {x[-1]:g}:\n{mistake}"
    return None


counting = Exercise(_counting, why="No thread can come between another's read and its write.")


def _padding(kernel: wb.Kernel) -> str | None:
    example = wb.library["transpose_tiled"]
    cmd = example.record(64, kernel=kernel, device="cpu")
    if mistake := first_mistake(cmd, example.expected(cmd)):
        return mistake
    rows = wb.trace(cmd).to_frame()
    if rows.sectors_per_request.max() > 4:
        return "It is right, but it has a stride in global memory again. Keep the tile."
    worst = rows.sort_values("bank_conflicts").iloc[-1]
    if worst.bank_conflicts > 1:
        return (
            f"This {worst.access} has a {worst.bank_conflicts:g}-way conflict:"
            f"{line_of(cmd, worst.line)}\n"
            "How long should a row be, for each row to start one bank after the last?"
        )
    return None


padding = Exercise(_padding, why="In rows of 33, `tile[t][j]` is in bank (t + j) % 32.")
