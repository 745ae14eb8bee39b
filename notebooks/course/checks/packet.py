"""What a launch sends."""

import ctypes
import struct

import numpy as np

import workbench as wb
from workbench.teaching import Exercise, Question, first_mistake

size = Question(
    28,
    why="`a` takes bytes 0 to 3. `x` must wait for 8, `y` is at 16, and `n` at 24.",
    mistakes={
        24: "That is the sum of the sizes. But can a pointer start at byte 4?",
        32: "A struct would be rounded up so. A packet ends with its last parameter.",
        8008: "The arrays stay where they are. Only their addresses are sent.",
    },
    hint="Place each parameter at the next multiple of its size, and see where the last one ends.",
)
spring = Question(
    24,
    why="`axis` is at 0, `stiffness` at 8 and `rest` at 16. Then 20 is rounded up to 24.",
    mistakes={
        13: "That is the members alone. Where can the double start?",
        16: "It would be, in a better order. The compiler never reorders members.",
        20: "`rest` does end at 20. In an array, where would the next struct's double lie?",
    },
    hint="Align each member, and then round the whole up to a multiple of 8.",
)
raw = Question(
    "nearly zero",
    why="The bits of the integer 3 spell a tiny float, 4.2e-45. Nothing warns you.",
    mistakes={
        "three": "That would take a conversion, and raw bytes get none. A float's 3 is 0x40400000.",
        "an error": "Both have 4 bytes, and the size is all that can be checked.",
    },
)
twice = Question(
    4,
    why="Each launch adds `a * adj_out`. So zero your gradients between steps.",
    mistakes={2: "That is after one launch. Look at the `+=`."},
    hint="Follow the line that writes `adj_x`, twice.",
)


def _order(kernel: wb.Kernel) -> str | None:
    wanted = {"clamp": 1, "scale": 8, "shift": 2, "y": 8, "n": 4}
    if {p.name: p.size for p in kernel.signature} != wanted:
        return "Keep the five parameters and their types. Change only the order."
    end = 0
    for parameter in kernel.signature:
        if parameter.offset > end:
            return (
                f"`{parameter.name}` must start at a multiple of {parameter.size}, so padding "
                f"moves it from byte {end} to {parameter.offset}. Which sizes should come last?"
            )
        end += parameter.size
    return None


order = Exercise(_order, why="It is now 23 bytes, and was 36. The widest first always works.")


def _mirror(kernel: wb.Kernel, mirror: type[ctypes.Structure]) -> str | None:
    x = np.arange(4, dtype="float32")
    zeros = {"axis": 0, "stiffness": 0, "rest": 0}
    cmd = wb.launch(kernel, 4, [zeros, x, 0 * x], block_dim=4, device="cpu", record_cmd=True)
    try:
        value = mirror(axis=1, stiffness=10, rest=1.5)
    except TypeError as error:
        return (
            f"It cannot hold an axis of 1, a stiffness of 10 and a rest of 1.5: {error}. "
            "Compare each member's type with the struct's."
        )
    cmd.set_param_by_name_from_ctype("spring", value)
    mistake = first_mistake(cmd, {"force": -10 * (x - 1.5)})
    stiffness, rest = struct.unpack("<8x d f 4x", bytes(value))
    if mistake:
        return (
            f"Python wrote a stiffness of 10 and a rest of 1.5, and the kernel read {stiffness:g} "
            f"and {rest:g}. Compare each member's type with the struct's."
        )
    if (mirror.axis.size, bytes(value)[0]) != (1, 1):
        return "The forces are right, as they do not use `axis`. But that is a `char`, of one byte."
    return None


mirror = Exercise(_mirror, why="Both sides now agree on every offset and every type.")


def _adjoint(kernel: wb.Kernel) -> str | None:
    x = np.arange(1, 5, dtype="float32")
    for before, adj_y, advice in (
        (0, 1, "With `adj_y` all ones, `adj_x` should become the derivative of x³."),
        (0, x + 1, "By the chain rule, each derivative is multiplied by its own `adj_y`."),
        (5, 2, "`adj_x` may hold a gradient already. Add to it."),
    ):
        adjoints = [np.full_like(x, before), np.full_like(x, adj_y)]
        options = {"block_dim": 4, "adjoint": True, "device": "cpu"}
        cmd = wb.launch(kernel, 4, [x, x**3], adj_inputs=adjoints, record_cmd=True, **options)
        if mistake := first_mistake(cmd, {"adj_x": before + 3 * x**2 * adj_y}):
            return f"{advice} For x = 1, 2, 3, 4:\n{mistake}"
    return None


adjoint = Exercise(_adjoint, why="The derivative needs `x`. That is why the forward half is sent.")
