"""Pictures of matrix products."""

from course.pictures.canvas import AMBER, BLUE, EMPTY, GREEN, GREY, PINK, Picture


def _three_matrices(caption: str, edge: int, first: int, step: range) -> Picture:
    """Mark a square of C, the strips of A and B that it needs, and one `step` along them."""
    p, part = Picture(185, caption), range(first, first + edge)

    def strip(across: int, along: int, fill: str) -> str:
        return EMPTY if across not in part else fill if along in step else GREY

    places = [divmod(i, 8) for i in range(64)]
    for x, name, fills in (
        (60, "A", [strip(row, column, BLUE) for row, column in places]),
        (280, "B", [strip(column, row, AMBER) for row, column in places]),
        (500, "C", [GREEN if row in part and column in part else EMPTY for row, column in places]),
    ):
        p.text(x + 80, 9, name, size=15)
        p.cells(x, 20, [(fill, "") for fill in fills], 20, 20, columns=8)
    p.text(250, 100, "×", size=22)
    p.text(470, 100, "=", size=22)
    return p


def product() -> Picture:
    caption = "An element of C is a row of A times a column of B: multiply the pairs, and add up."
    return _three_matrices(caption, 1, 2, range(8))


def product_in_tiles() -> Picture:
    caption = "A block computes a tile of C. It takes A and B one pair of coloured tiles at a time."
    return _three_matrices(caption, 4, 4, range(2, 4))


def sums_in_registers() -> Picture:
    p = Picture(190, "One thread reads 4 + 4 values, and makes 4 × 4 multiply-adds from them.")
    p.cells(290, 8, [(AMBER, f"b[{j}]") for j in range(4)], 56, 30)
    p.cells(222, 50, [(BLUE, f"a[{i}]") for i in range(4)], 56, 32, columns=1)
    p.cells(290, 50, [(GREEN, "+= a·b")] * 16, 56, 32, columns=4)
    p.text(525, 23, "from B's tile", "start")
    p.label(218, 114, "from A's tile")
    p.text(525, 114, "the sums, in registers", "start")
    return p


def sums_in_a_tile() -> Picture:
    p = Picture(215, "Each thread has one element in each of the 16 squares of its block's tile.")
    p.cells(260, 8, [(EMPTY, "")] * 16, 50, 50, columns=4)
    for square in range(16):
        row, column = divmod(square, 4)
        p.cells(260 + 50 * column, 8 + 50 * row, [(GREEN, ""), (AMBER, "")], 9, 9)
    p.label(250, 100, "64 × 64 elements of C,")
    p.label(250, 118, "in squares of 16 × 16")
    for y, fill, name in (90, GREEN, "thread (0, 0)"), (114, AMBER, "thread (1, 0)"):
        p.box(480, y, 12, 12, fill)
        p.text(500, y + 6, name, "start")
    return p


def tensor_core() -> Picture:
    p = Picture(165, "The 32 threads of a warp do this together, in one call of mma_sync.")
    for x, name, fill, sign in (
        (25, "sums (float)", GREEN, "="),
        (205, "a (half)", BLUE, "×"),
        (385, "b (half)", AMBER, "+"),
        (565, "sums (float)", GREEN, ""),
    ):
        p.text(x + 65, 12, name)
        p.box(x, 26, 130, 130, fill, "16 × 16")
        p.text(x + 155, 91, sign, size=22)
    return p


def float_formats() -> Picture:
    p = Picture(105, "The exponent's bits set the range, and the fraction's bits the precision.")
    for y, name, exponent, fraction in (
        (5, "float", 8, 23),
        (38, "half", 5, 10),
        (71, "bfloat16", 8, 7),
    ):
        p.label(85, y + 13, name)
        p.box(85, y, 19, 26, PINK, "±")
        p.box(104, y, 19 * exponent, 26, AMBER, f"exponent: {exponent}")
        p.box(104 + 19 * exponent, y, 19 * fraction, 26, BLUE, f"fraction: {fraction}")
    return p
