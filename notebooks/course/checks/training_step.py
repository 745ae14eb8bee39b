"""Where a training step's time goes."""

from collections.abc import Callable

import pandas as pd

import workbench as wb
from workbench.teaching import Exercise, Question

faster_kernels = Question(
    1.058,
    why="You would save 2.15 ms of 39.1, which makes it about 1.06 times as fast.",
    mistakes={
        2: "Only the 4.3 ms in which the GPU is busy would be halved.",
        1.124: "That is if the kernels took no time at all. They take half as long.",
        0.945: "That is the new time over the old. Turn it over.",
    },
    hint="Take half of 4.3 ms from 39.1 ms. Then divide the old time by the new.",
    rtol=0.015,
)
larger_batch = Question(
    "about the same",
    why="The host sets the pace, and has about as many launches to make. The GPU just waits less.",
    mistakes={"twice as long": "The kernels take longer. But was the step waiting for them?"},
)


def _costliest(costliest_line: Callable[[pd.DataFrame], int]) -> str | None:
    events = wb.teaching.recorded_timeline().to_frame()
    # In the step, the costliest line also has the most events. Here it does not.
    made_up = pd.DataFrame({"line": [1, 2, 2, 3, 3, 3], "time": [5.0, 4, 4, 1, 1, 1]})
    for table, name in (events, "In the step"), (made_up, "In another program"):
        totals, got = table.groupby("line")["time"].sum(), costliest_line(table.copy())
        if got != int(got):
            return f"You give {got:.3g}, which is no line's number. Is it the line's time?"
        if got != totals.idxmax():
            share = totals.get(got, 0) / totals.sum()
            return (
                f"{name} you give line {got:g}, which has {share:.0%} of the time. Group the "
                "events by line, and add up their times. `idxmax()` gives the label of the largest."
            )
    return None


costliest = Exercise(
    _costliest,
    why="It is line 25, the backward pass. That takes twice as long as the forward pass.",
)
