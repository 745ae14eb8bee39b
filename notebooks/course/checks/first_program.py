"""A first whole program."""

import numpy as np

import workbench as wb
from workbench.teaching import Exercise, Question, first_mistake

greetings = Question(
    12,
    why="There are 3 blocks of 4 threads. In each block, `threadIdx.x` counts from 0 again.",
    mistakes={
        3: "That is the number of blocks. Every thread in them prints.",
        4: "That is one block's threads, and there are now three blocks.",
        7: "Each of the 3 blocks has 4 threads of its own.",
    },
    hint="The first number is the blocks, and the second is the threads in each block.",
)
written = Question(
    5,
    why="Threads 0 to 4 write one element each. Nothing tells you that the other three are left.",
    mistakes={
        8: "The kernel has no loop, and does not know how long the arrays are.",
        4: "The last thread has the number 4, but the first has the number 0.",
        6: "There are 5 threads, with the numbers 0 to 4.",
    },
    hint="Each thread writes one element. How many threads are there?",
)

_INPUT = [3, 1, 4, 1, 5, 9]


def _failure(run: wb.Run) -> str | None:
    """Describe the first mistake that the CPU device found, with its lines."""
    for finding in run.findings:
        quotes = (
            f"\n    {line}: `{run.sources[file].splitlines()[line - 1].strip()}`"
            for file, line in finding.source_lines
            if file in run.sources
        )
        return f"{finding.message} {finding.advice}".strip() + "".join(quotes)
    if not run.device.emulated:
        return "Keep `--device cpu` in the cell's first line, so that the check can see the launch."
    shapes = [(cmd.bounds.grid, cmd.bounds.block) for cmd in run.launches]
    if shapes != [((1, 1, 1), (6, 1, 1))]:
        return "The program should launch its kernel once, with `<<<1, 6>>>`: 1 block of 6 threads."
    return None


def _misprint(run: wb.Run, right: list[int]) -> str | None:
    printed, wanted = " ".join(run.stdout.split()), " ".join(map(str, right))
    if printed == wanted:
        return None
    return f"It prints {f'`{printed}`' if printed else 'nothing'}, but should print `{wanted}`."


def _squares(run: wb.Run) -> str | None:
    if failure := _failure(run):
        return failure
    cmd = run.launches[0]
    name = next(iter(cmd.args))
    # Other numbers than the program's, since 1 is its own square.
    x = np.arange(11, 17, dtype="int32")
    attempt = cmd.kernel[1](x.copy(), block_dim=6, device="cpu", record_cmd=True)
    if mistake := first_mistake(attempt, {name: x * x}):
        return (
            "Each thread should multiply one element by itself: the one at its own `threadIdx.x`. "
            f"It needs no loop.\nWith {name} = 11, 12, … 16:\n{mistake}"
        )
    return _misprint(run, [value * value for value in _INPUT])


squares = Exercise(_squares, why="Six threads squared one element each, all at the same time.")


def _copies(run: wb.Run) -> str | None:
    if failure := _failure(run):
        return failure
    given = next(iter(run.launches[0].args.values())).tolist()
    if given != _INPUT:
        return (
            f"When the kernel starts, `d_x` holds {given}, and not the numbers in `x`. Copy them "
            "to the device before the launch, with `cudaMemcpy(to, from, bytes, direction)`. "
            "The size is in bytes, and 6 numbers take `6 * sizeof(int)`."
        )
    mistake = _misprint(run, [-value for value in _INPUT])
    if mistake and run.warnings:
        return f"The kernel now gets its input. {mistake} {run.warnings[0]}"
    return mistake and (
        f"The kernel now gets its input. {mistake} The kernel changes only `d_x`, so copy that "
        "back to `x`, after the launch and before the loop that prints."
    )


copies = Exercise(_copies, why="The data goes to the device, is changed there, and comes back.")
