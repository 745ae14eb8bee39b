"""Threads, blocks and grids."""

import numpy as np

import workbench as wb
from workbench.teaching import Exercise, Question, first_mistake

tail = Question(
    (4, 24),
    why="1,000 / 256 rounds up to 4 blocks. They have 1,024 threads, which is 24 too many.",
    mistakes={
        (3, 232): "Three blocks reach only 768 elements, and leave 232 undone. Round up.",
        (4, 232): "232 threads of the last block are busy. How many are not?",
        (4, 0): "Blocks are all the same size, so the last one has 256 threads too.",
    },
    hint="Find the fewest whole blocks that have 1,000 threads, and count what is left over.",
)
owner = Question(
    (2, 188),
    why="700 = 2 * 256 + 188.",
    mistakes={
        (3, 188): "It is the third block, but blocks count from 0.",
        (2, 700): "`threadIdx.x` starts again from 0 in each block.",
        (188, 2): "Those are the right numbers. The block comes first.",
    },
    hint="Solve 700 = block * 256 + thread, with a thread below 256.",
)
grid = Question(
    (7, 4),
    why="Each axis is rounded up by itself: 100 / 16 to 7, and 60 / 16 to 4.",
    mistakes={
        (4, 7): "That is the array's order. A grid has x, the width, first.",
        (6, 3): "That reaches only 96 × 48 pixels. Round up.",
    },
    hint="Divide each axis by 16, and round up.",
)


def _reverse(kernel: wb.Kernel) -> str | None:
    for n, block, question in (
        (256, 256, "Which element of `x` belongs at `i`?"),
        (512, 256, "Has each thread an index of its own?"),
        (288, 96, "Does it work for any size of block?"),
        (1000, 96, "What do the threads of the tail do?"),
        (99, 96, "Does the middle element get there too?"),
    ):
        x = np.arange(1, n + 1, dtype="float32")
        cmd = wb.launch(kernel, n, [x, 0 * x, n], block_dim=block, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"out": x[::-1]}):
            return f"{question} With n = {n} in blocks of {block}:\n{mistake}"
    return None


reverse = Exercise(_reverse, why="Each element has one thread, and the tail does nothing.")


def _volume(kernel: wb.Kernel) -> str | None:
    z, y, x = np.indices((5, 6, 11), "int32")
    inputs = [np.full_like(x, -1), 11, 6, 5]
    cmd = wb.launch(kernel, (11, 6, 5), inputs, block_dim=(8, 2, 3), device="cpu", record_cmd=True)
    mistake = first_mistake(cmd, {"volume": x + 100 * y + 10000 * z})
    return mistake and (
        "A row has `width` elements, and a plane has `height` rows. "
        f"In a volume 11 wide, 6 high and 5 deep:\n{mistake}"
    )


volume = Exercise(_volume, why="`z * height + y` counts whole rows, and each is `width` long.")
