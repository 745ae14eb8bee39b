"""Tuning a matrix product."""

from collections.abc import Callable

import pandas as pd

import workbench as wb
from workbench.teaching import Exercise, Question

ties = Question(
    6,
    why="They are the same code. Which one comes first is chance.",
    mistakes={
        1: "One will have the lowest number. Would it be the same one tomorrow?",
        7: "The seventh's few percent are well above a quiet GPU's noise.",
    },
    hint="How many of them really take the same time?",
)
unchecked = Question(
    8,
    why="It takes 8 columns and steps by 16, so it skips half of the work.",
    mistakes={16: "That one is right. But how much of the sum does the other one do?"},
    hint="The answer is 8 or 16.",
)
reuse = Question(
    0.25,
    why="8 values of A and 8 of B feed 64 multiply-adds. That is 0.25 reads for each.",
    mistakes={
        2: "A value of A is used for all 8 of the thread's columns, and need be read only once.",
        16: "Those are the reads in one step. How many multiply-adds do they feed?",
        4: "That is multiply-adds for each read. Turn it over.",
    },
    hint="In the last picture, 4 + 4 values give 4 × 4 multiply-adds. Do the same for 8.",
)
chance = Question(
    0.125,
    why="It is 24 in 192. Yet many configs are nearly as good, and one of those will often do.",
    mistakes={12.5: "That is the percentage. Give it as a share of 1."},
    hint="Each config is equally likely to be among the 24.",
    rtol=0.06,
)


def _where(can_run: Callable[[dict[str, int]], bool]) -> str | None:
    sizes, tiles = [8, 16, 32, 64], [1, 2, 4, 8]
    for config in wb.Space(BX=sizes, BY=sizes, TM=tiles, TN=tiles, BK=sizes):
        p = dict(config.kwargs)
        rows, columns, depth = p["BY"] * p["TM"], p["BX"] * p["TN"], p["BK"]
        threads, shared = p["BX"] * p["BY"], 4 * (rows * (depth + 1) + depth * columns)
        fits = threads <= 1024 and shared <= 48 * 1024
        if bool(can_run(p)) != fits:
            return (
                f"You {'reject' if fits else 'accept'} {p}. It has {threads:,} threads of the "
                "1,024 allowed, "
                f"`As[{rows}][{depth + 1}]` and `Bs[{depth}][{columns}]`. Those floats take "
                f"{shared:,} bytes, and the limit is 49,152."
            )
    return None


where = Exercise(_where, why="It keeps every config within the two limits, and no other.")


def _choice(sweep: wb.Sweep, row: pd.Series) -> str | None:
    if not isinstance(row, pd.Series):
        return "Give one row of the table, as `.iloc[0]` does."
    table, names = sweep.to_frame(), ["BX", "BY", "TM", "TN", "BK"]
    same = table[(table[names] == row.reindex(names)).all(axis=1)]
    if same.empty:
        return f"Give a trial's row, with its {', '.join(names)}."
    trial, best = same.iloc[0], table.query("registers <= 64").time.min()
    if trial.registers > 64:
        return f"That config uses {trial.registers} registers. Filter the table first."
    if not trial.time <= best:
        return f"It is within the limit, but another is {trial.time / best:.2f} times as fast."
    return None


choice = Exercise(_choice, why="A sweep keeps every trial, so a new question needs no new run.")
