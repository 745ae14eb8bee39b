"""Pictures of the GPU's memories, and of how warps use them."""

from course.pictures.canvas import (
    AMBER,
    BLUE,
    EMPTY,
    GREEN,
    GREY,
    PINK,
    RED,
    Picture,
    require,
)


def memories() -> Picture:
    p = Picture(225, "An H100's memories. The lower ones are larger, and take longer to reach.")
    for x, name in (20, "SM 0"), (245, "SM 1"), (495, "SM 131"):
        p.box(x, 5, 205, 112, EMPTY)
        p.text(x + 102, 17, name)
        p.box(x + 8, 30, 189, 28, GREEN, "registers: 256 KiB")
        p.box(x + 8, 64, 189, 46, AMBER, "L1 cache and shared\nmemory: 256 KiB together")
        p.line(x + 102, 117, x + 102, 132, 3)
    p.text(472, 60, "…")
    p.box(20, 132, 680, 28, PINK, "L2 cache: 50 MB, for all SMs")
    p.line(360, 160, 360, 175, 3)
    p.box(20, 175, 680, 44, BLUE, "global memory (DRAM): 80 GB")
    return p


def sectors(stride: int = 1) -> Picture:
    """Show the sectors that a warp touches when lane k reads float k * stride."""
    require("stride", stride, 1, 8)
    wanted = {lane * stride: lane for lane in range(32)}
    count = max(wanted) // 8 + 1
    rows = -(-count // 4)
    p = Picture(
        42 * rows + 4,
        f"Stride {stride}: {count} sectors are fetched. A box is a float, with the lane that "
        "reads it. Red ones are wasted.",
    )
    for sector in range(count):
        x, y = 16 + sector % 4 * 176, sector // 4 * 42
        p.text(x + 80, y + 9, f"sector {sector}", size=11)
        floats = range(8 * sector, 8 * sector + 8)
        p.cells(
            x, y + 17, [(GREEN, wanted[i]) if i in wanted else (RED, "") for i in floats], 20, 20
        )
    return p


def rows_or_columns() -> Picture:
    p = Picture(215, "What four neighbouring threads read in one step, in a 4 × 4 matrix.")
    for x, name, step in (20, "a thread for each row", 4), (380, "a thread for each column", 1):
        cells = [
            (GREEN, f"t{i // step}") if i in range(0, 4 * step, step) else (EMPTY, "")
            for i in range(16)
        ]
        p.text(x + 160, 10, name)
        p.cells(x + 104, 24, cells, 28, 28, columns=4)
        p.text(x + 160, 164, "the same matrix in memory")
        p.cells(x, 178, cells, 20, 24)
    return p


def structs_or_arrays() -> Picture:
    p = Picture(125, "Four particles, stored in two ways. The masses are green.")
    fields = ["x", "y", "z", "m"]
    for y, name, order in (
        (22, "an array of structs", [(field, i) for i in range(4) for field in fields]),
        (87, "an array for each field", [(field, i) for field in fields for i in range(4)]),
    ):
        p.text(40, y - 12, name, "start")
        p.cells(40, y, [(GREEN if f == "m" else EMPTY, f"{f}{i}") for f, i in order], 40, 28)
    return p


def lost_update() -> Picture:
    p = Picture(205, "Two threads each add 1 to a total of 5. Time runs from left to right.")
    for y, name, second_starts, second_reads in (0, "with +=", 1, 5), (105, "with atomicAdd", 3, 6):
        p.text(20, y + 12, name, "start")
        for thread, start, value in (0, 0, 5), (1, second_starts, second_reads):
            texts = f"read {value}", "add 1", f"write {value + 1}"
            p.label(110, y + 40 + 32 * thread, f"thread {thread}")
            fill = AMBER if thread else BLUE
            p.cells(110 + 80 * start, y + 26 + 32 * thread, [(fill, t) for t in texts], 80, 28)
        total = second_reads + 1
        p.box(610, y + 42, 95, 28, GREEN if total == 7 else RED, f"total: {total}")
    return p


def exchange() -> Picture:
    p = Picture(190, "Each thread reads what another wrote, so all must write before any reads.")
    for y, name, cells in (
        (5, "threads write", [(BLUE, f"thread {t}") for t in range(4)]),
        (62, "shared memory", [(AMBER, f"tile[{t}]") for t in range(4)]),
        (160, "threads read", [(BLUE, f"thread {t}") for t in range(4)]),
    ):
        p.label(190, y + 12, name)
        p.cells(190, y, cells, 100)
    for t in range(4):
        p.arrow(240 + 100 * t, 31, 240 + 100 * t, 60)
        p.arrow(240 + 100 * t, 102, 540 - 100 * t, 158)
    p.box(190, 92, 400, 6, RED)
    p.text(598, 95, "__syncthreads()", "start")
    return p


def folding() -> Picture:
    p = Picture(
        200, "Each round adds the upper half to the lower half. A barrier must follow each."
    )
    values = list(range(1, 9))
    for row, name in enumerate(("at the start", "half = 4", "half = 2", "half = 1")):
        y, half = 5 + 55 * row, len(values) // 2
        p.label(160, y + 12, name)
        p.cells(160, y, [(BLUE if i < half else AMBER, v) for i, v in enumerate(values)], 60)
        for i in range(2 * half):
            p.arrow(190 + 60 * i, y + 26, 190 + 60 * (i % half), y + 53)
        values = [values[i] + values[i + half] for i in range(half)]
    return p


def transpose_in_tiles() -> Picture:
    p = Picture(
        170, "Global memory is read and written along rows. Only the tile is read downward."
    )
    for x, name in (30, "in"), (300, "tile, in shared memory"), (570, "out"):
        p.text(x + 60, 12, name)
        cells = [(BLUE if i < 4 else EMPTY, "") for i in range(16)]
        if x == 300:
            cells[4::4] = [(GREEN, "")] * 3
        elif x == 570:
            cells[:4] = [(GREEN, "")] * 4
        p.cells(x, 30, cells, 30, 30, columns=4)
    for x, text in (160, "copy each row\nto a row"), (430, "copy each column\nto a row"):
        p.arrow(x, 100, x + 130, 100)
        for number, line in enumerate(text.splitlines()):
            p.text(x + 65, 68 + 17 * number, line)
    return p


def banks(row_length: int = 32) -> Picture:
    """Show the bank of each element in the first rows of `float tile[32][row_length]`."""
    require("row_length", row_length, 32, 40)
    hit = len({row * row_length % 32 for row in range(32)})
    p = Picture(
        165,
        f"float tile[32][{row_length}]. Each box shows its bank. "
        f"The 32 elements of a column lie in {hit} of the 32 banks.",
    )
    width = 650 / row_length
    for row in range(6):
        p.label(62, 16 + 22 * row, f"row {row}")
        first = GREEN if hit == 32 else RED
        cells = [
            (first if c == 0 else GREY if c >= 32 else EMPTY, (row * row_length + c) % 32)
            for c in range(row_length)
        ]
        p.cells(62, 5 + 22 * row, cells, width, 22)
    p.text(62 + width / 2, 150, "⋮")
    return p


def fusing() -> Picture:
    p = Picture(150, "Each arrow moves a whole array to or from global memory.")
    p.box(10, 110, 700, 32, BLUE, "global memory")
    for x, width, name, reads in (
        (20, 110, "2 * x", 1),
        (145, 110, "… + y", 2),
        (270, 110, "max(…, 0)", 1),
        (510, 180, "max(2 * x + y, 0)", 2),
    ):
        p.box(x, 28, width, 34, GREEN if x > 400 else AMBER, name)
        for read in range(reads):
            p.arrow(x + 20 + 20 * read, 108, x + 20 + 20 * read, 65)
        p.arrow(x + width - 20, 65, x + width - 20, 108)
    p.text(200, 12, "three kernels")
    p.text(600, 12, "one fused kernel")
    return p
