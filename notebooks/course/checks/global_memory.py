"""Sectors and coalescing."""

import numpy as np

import workbench as wb
from course.checks.traces import uncoalesced
from workbench.teaching import Exercise, Question, first_mistake

sectors = Question(
    (8, 32, 32),
    why="From a stride of 8, each lane has a sector to itself. So a request touches at most 32.",
    mistakes={
        (8, 32, 128): "The lanes span 128 sectors, but only those that they touch are fetched.",
        (2, 8, 32): "A stride of 1 already takes 4 sectors. Look at the first picture.",
        (4, 4, 4): "The same number of bytes is used each time, but sectors are fetched whole.",
    },
    hint="How many lanes find their float in one sector? `pictures.sectors(2)` draws it.",
)
direction = Question(
    "columns",
    why="At each step, neighbouring lanes read neighbouring elements of one row.",
    mistakes={"rows": "Each thread does read along a row. But where are 32 threads at one moment?"},
)
structs = Question(
    (16, 4),
    why="A struct has 4 floats, so the masses have a stride of 4, as in the second picture.",
    mistakes={
        (4, 4): "Between one mass and the next lie `x`, `y` and `z`. They are fetched too.",
        (32, 4): "A particle has 16 bytes, so two of them share a sector.",
    },
    hint="What is the stride, in floats, from one particle's mass to the next?",
)


def _brighten(kernel: wb.Kernel) -> str | None:
    for n in (72, 64):
        image = np.arange(n * n, dtype="float32").reshape(n, n)
        cmd = wb.launch(
            kernel, (n, n), [image, n], block_dim=(32, 8), device="cpu", record_cmd=True
        )
        if mistake := first_mistake(cmd, {"image": image + 1}):
            return f"Each pixel needs exactly one thread. In an image of {n} × {n}:\n{mistake}"
    mistake = uncoalesced(cmd)
    return mistake and f"{mistake}\nWhich of `row` and `column` should follow `threadIdx.x`?"


brighten = Exercise(_brighten, why="A warp now reads 32 neighbouring pixels, which are 4 sectors.")
