"""Blocks and the grid."""

import math
from collections.abc import Callable

import numpy as np

import workbench as wb
from course.checks.data import irregular
from workbench.teaching import Exercise, Question, first_mistake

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


def _round_up(blocks_for: Callable[[int, int], int]) -> str | None:
    for n, block in ((1000, 256), (1024, 256), (1, 128), (129, 128), (10, 4)):
        got, right = blocks_for(n, block), math.ceil(n / block)
        said = f"`blocks_for({n}, {block})` gives {got}"
        if got != int(got):
            return f"{said}, but a grid has a whole number of blocks."
        if got < right:
            return f"{said}. That makes {got * block} threads, which is too few."
        if got > right:
            return f"{said}, but {right} would be enough."
    return None


round_up = Exercise(_round_up, why="You will often see this as `(n + block - 1) / block` in C.")


def _on_any_numbers(
    kernel: wb.Kernel, x: np.ndarray, out: np.ndarray, right: np.ndarray
) -> str | None:
    cmd = wb.launch(kernel, x.size, [x, out, x.size], block_dim=32, device="cpu", record_cmd=True)
    mistake = first_mistake(cmd, {"out": right})
    return mistake and (
        "Does it work for fractions and negative numbers, whatever `out` held before?\n"
        f"With x = {x[0]}, {x[1]}, … {x[-1]}:\n{mistake}"
    )


def _reverse(kernel: wb.Kernel) -> str | None:
    for n, block, question in (
        (256, 256, "Which element of `x` belongs at `out[i]`?"),
        (512, 256, "It works in one block. With two, does each thread have an `i` of its own?"),
        (288, 96, "Does it work for blocks of any size?"),
        (1000, 96, "The last block has spare threads. What do they do?"),
        (99, 96, "Does the middle element get there too?"),
    ):
        x = np.arange(1, n + 1, dtype="float32")
        cmd = wb.launch(kernel, n, [x, 0 * x, n], block_dim=block, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"out": x[::-1]}):
            return f"{question}\nWith x = 1, 2, … {n}, in blocks of {block} threads:\n{mistake}"
    x, out = irregular(2, 100)
    return _on_any_numbers(kernel, x, out, x[::-1])


reverse = Exercise(_reverse, why="Each element has one thread, and the spare threads do nothing.")


def _differences(kernel: wb.Kernel) -> str | None:
    for n, block, question in (
        (4, 4, "Each thread should work out its `i`, and write `out[i]` if there is one."),
        (9, 4, "Does each thread of each block have an `i` of its own?"),
        (100, 32, "Which threads have an element of `out`? The others must do nothing."),
    ):
        x = np.arange(n, dtype="float32") ** 2
        inputs = [x, 0 * x[1:], n]
        cmd = wb.launch(kernel, n, inputs, block_dim=block, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"out": np.diff(x)}):
            return (
                f"{question}\nWith x = 0, 1, 4, 9, … and n = {n}, in blocks of {block}:\n{mistake}"
            )
    x, out = irregular(2, 100)
    return _on_any_numbers(kernel, x, out[1:], np.diff(x))


differences = Exercise(_differences, why="The bounds check protects the read of `x[i + 1]` too.")
