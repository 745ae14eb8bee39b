"""Loops and images."""

import numpy as np

import workbench as wb
from workbench.teaching import Exercise, Question, first_mistake

pixel = Question(
    307,
    why="Three rows of 100 come first, and then 7 more pixels.",
    mistakes={
        187: "That takes a row to be 60 long. A row is as long as the image is wide.",
        703: "That skips 7 rows. `y` counts the rows, and `x` the pixels within one.",
        423: "That goes column by column. In row-major order, whole rows come first.",
    },
    hint="Skip `y` whole rows, and then `x` more pixels. Both count from 0.",
)
grid = Question(
    (7, 4),
    why="Each direction is rounded up by itself: 100 / 16 to 7, and 60 / 16 to 4.",
    mistakes={
        (4, 7): "That is the array's order. A grid has x, the width, first.",
        (6, 3): "That reaches only 96 × 48 pixels. Round up.",
    },
    hint="Divide the width and the height by 16, and round up.",
)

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


def _mirror(kernel: wb.Kernel) -> str | None:
    for width, height, question in (
        (4, 4, "Which pixel of the same row belongs at `x`? A row's last pixel is `width - 1`."),
        (8, 4, "How long is a row?"),
        (10, 6, "There are spare threads at the right and at the bottom. What do they do?"),
    ):
        image = np.arange(1, width * height + 1, dtype="int32").reshape(height, width)
        inputs, size = [image, np.full_like(image, -1), width, height], (width, height)
        cmd = wb.launch(kernel, size, inputs, block_dim=(4, 4), device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"out": image[:, ::-1]}):
            return (
                f"{question}\nWith pixels 1, 2, 3, … in an image {width} wide and {height} high, "
                f"shown as [y, x]:\n{mistake}"
            )
    return None


mirror = Exercise(_mirror, why="Each pixel has one thread, and both directions have a check.")


def _volume(kernel: wb.Kernel) -> str | None:
    z, y, x = np.indices((5, 6, 11), "int32")
    inputs = [np.full_like(x, -1), 11, 6, 5]
    cmd = wb.launch(kernel, (11, 6, 5), inputs, block_dim=(8, 2, 3), device="cpu", record_cmd=True)
    mistake = first_mistake(cmd, {"volume": x + 100 * y + 10000 * z})
    return mistake and (
        "A row has `width` elements, and an image has `height` rows.\n"
        f"In a volume 11 wide, 6 high and 5 deep, shown as [z, y, x]:\n{mistake}"
    )


volume = Exercise(_volume, why="`z * height + y` counts whole rows, and each is `width` long.")


def _loop(kernel: wb.Kernel) -> str | None:
    for blocks, block in ((1, 64), (3, 64), (16, 96)):
        x = np.arange(1000, dtype="int32")
        cmd = kernel[blocks](x, 1000, block_dim=block, device="cpu", record_cmd=True)
        if mistake := first_mistake(cmd, {"x": x + 1}):
            return (
                "Each thread needs a start of its own, and a step past all other threads.\n"
                f"With x = 0, 1, … 999, `gridDim.x` = {blocks} and `blockDim.x` = {block}:\n"
                f"{mistake}"
            )
    if wb.trace(cmd, blocks=[1]).to_frame().empty:
        return "The result is right, but block 1 has nothing to do. Let the grid share the work."
    return None


loop = Exercise(_loop, why="It is right on every grid, so you are free to choose the fastest.")
