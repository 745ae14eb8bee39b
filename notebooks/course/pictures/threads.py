"""Pictures of threads, blocks, warps and SMs."""

from course.pictures.canvas import AMBER, BLUE, EMPTY, GREEN, GREY, RED, Picture, colour, require


def host_and_device() -> Picture:
    p = Picture(215, "The host and the device each have their own memory. Data must be copied.")
    for x, name, processor, fill in (
        (20, "The host", "CPU: a few fast cores\nruns main()", BLUE),
        (480, "The device", "GPU: thousands of small cores\nruns kernels", GREEN),
    ):
        p.box(x, 5, 220, 205, EMPTY)
        p.text(x + 110, 20, name, size=15)
        p.box(x + 10, 36, 200, 54, fill, processor)
        p.box(x + 10, 125, 200, 75, AMBER, f"{name[4:]} memory")
        p.line(x + 110, 90, x + 110, 125, 3)
    for y, text in (145, "first, copy the inputs"), (66, "then launch the kernel"):
        p.arrow(245, y, 475, y)
        p.text(360, y - 11, text)
    p.arrow(475, 188, 245, 188)
    p.text(360, 177, "last, copy the result back")
    return p


def one_thread_each() -> Picture:
    p = Picture(165, "Each thread adds one pair. No thread needs another's result.")
    a, b = range(8), range(0, 80, 10)
    for y, name, fill, values in (
        (5, "a", BLUE, a),
        (33, "b", BLUE, b),
        (82, "threadIdx.x", AMBER, a),
        (133, "c", GREEN, range(0, 88, 11)),
    ):
        p.label(150, y + 12, name)
        p.cells(150, y, [(fill, value) for value in values], 60)
    for x in range(180, 630, 60):
        p.arrow(x, 59, x, 80)
        p.arrow(x, 108, x, 131)
    return p


def blocks(n: int = 12, block: int = 4) -> Picture:
    """Show which thread takes each of `n` elements."""
    require("n", n, 1, 16)
    require("block", block, 1, 10)
    count = -(-n // block)
    threads, idle = range(count * block), count * block - n
    caption = f"Elements: {n}. blockDim.x is {block}, and gridDim.x is {count}."
    p = Picture(115, caption + (f" Threads with no element: {idle}." if idle else ""))
    width = min(600 / len(threads), 50)
    for y, name in (17, "blockIdx.x"), (41, "threadIdx.x"), (97, "element i"):
        p.label(105, y, name)
    p.cells(105, 5, [(colour(b), b) for b in range(count)], width * block)
    p.cells(105, 29, [(colour(i // block), i % block) for i in threads], width)
    p.cells(105, 85, [(GREY if i < n else RED, i) for i in threads], width)
    for i in threads:
        p.arrow(105 + (i + 0.5) * width, 56, 105 + (i + 0.5) * width, 82)
    return p


def grid_stride(n: int = 20, threads: int = 8) -> Picture:
    """Show which thread of a grid takes each of `n` elements, and in which pass."""
    require("n", n, 1, 26)
    require("threads", threads, 2, 26)
    p = Picture(95, f"A grid of {threads} threads covers {n} elements. Thread 0's are marked.")
    width = min(600 / n, 40)
    for start in range(0, n, threads):
        size = min(threads, n - start)
        name = f"pass {start // threads + 1}" if size > 1 else ""
        p.box(105 + start * width, 5, size * width, 24, colour(start // threads), name)
    for y, name, values in (
        (33, "thread", [i % threads for i in range(n)]),
        (61, "element", range(n)),
    ):
        p.label(105, y + 12, name)
        p.cells(105, y, [(EMPTY if i % threads else RED, v) for i, v in enumerate(values)], width)
    return p


def row_major() -> Picture:
    p = Picture(190, "An image that is 5 wide and 3 high. Pixel (x, y) is element y * 5 + x.")
    pixels = [(colour(i // 5), i) for i in range(15)]
    p.cells(260, 28, pixels, 44, 28, columns=5)
    for x in range(5):
        p.text(282 + 44 * x, 15, f"x = {x}")
    for y in range(3):
        p.label(260, 42 + 28 * y, f"y = {y}")
    p.arrow(370, 118, 370, 146)
    p.label(110, 164, "in memory")
    p.cells(110, 150, pixels, 36, 28)
    return p


def volume() -> Picture:
    p = Picture(165, "A volume that is 3 wide, 2 high and 3 deep. Each box shows its index.")
    for z in range(3):
        x = 138 + 190 * z
        p.text(x + 54, 12, f"z = {z}")
        p.cells(x, 26, [(colour(z), 6 * z + i) for i in range(6)], 36, 28, columns=3)
        p.arrow(x + 54, 88, 192 + 192 * z, 120)
    for y in range(2):
        p.label(138, 40 + 28 * y, f"y = {y}")
    p.label(96, 138, "in memory")
    p.cells(96, 124, [(colour(i // 6), i) for i in range(18)], 32, 28)
    return p


def blocks_on_an_image() -> Picture:
    p = Picture(205, "Blocks of 4 × 4 threads on an image of 10 × 6. Empty threads have no pixel.")
    for y in range(8):
        for x in range(12):
            fill = colour(x // 4 + 2 * (y // 4)) if x < 10 and y < 6 else EMPTY
            p.box(230 + 22 * x + x // 4 * 8, 22 + 22 * y + y // 4 * 6, 22, 22, fill)
    for x in range(3):
        p.text(274 + 96 * x, 10, f"blockIdx.x = {x}", size=12)
    for y in range(2):
        p.label(230, 66 + 94 * y, f"blockIdx.y = {y}")
    return p


def waves(blocks: int = 10, sms: int = 4) -> Picture:
    """Show blocks of equal length on SMs that hold one block each."""
    require("sms", sms, 1, 8)
    require("blocks", blocks, 1, 6 * sms)
    count = -(-blocks // sms)
    p = Picture(28 * sms + 50, f"{blocks} blocks on a GPU with {sms} SMs, each of which holds one.")
    for wave in range(count):
        p.text(150 + 100 * wave, 10, f"wave {wave + 1}")
        for sm in range(sms):
            block = wave * sms + sm
            fill, text = (colour(wave), f"block {block}") if block < blocks else (EMPTY, "idle")
            p.box(100 + 100 * wave, 22 + 28 * sm, 100, 24, fill, text)
    for sm in range(sms):
        p.label(100, 34 + 28 * sm, f"SM {sm}")
    p.label(100, 28 * sms + 34, "time")
    p.arrow(100, 28 * sms + 34, 100 + 100 * count, 28 * sms + 34)
    return p


def warps(threads: int = 80) -> Picture:
    """Show how a block is split into warps."""
    require("threads", threads, 1, 256)
    count = -(-threads // 32)
    p = Picture(26 * count + 28, f"A block of {threads} threads. The boxes show threadIdx.x.")
    p.label(70, 12, "lane")
    for lane in range(32):
        p.text(80 + 20 * lane, 12, lane, size=10)
    for warp in range(count):
        p.label(70, 35 + 26 * warp, f"warp {warp}")
        members = range(32 * warp, 32 * warp + 32)
        cells = [(colour(warp), t) if t < threads else (EMPTY, "") for t in members]
        p.cells(70, 24 + 26 * warp, cells, 20, 22)
    return p


def divergence() -> Picture:
    p = Picture(140, "One warp runs both branches, one after the other. Empty lanes are off.")
    for step, (line, fill, parities) in enumerate(
        (
            ("if (i % 2 == 0)", GREY, (0, 1)),
            ("      first();", BLUE, (0,)),
            ("else second();", AMBER, (1,)),
            ("after();", GREY, (0, 1)),
        )
    ):
        p.label(165, 36 + 28 * step, line)
        lanes = [(fill if lane % 2 in parities else EMPTY, "") for lane in range(32)]
        p.cells(165, 25 + 28 * step, lanes, 17, 22)
    p.text(437, 11, "the warp's 32 lanes")
    p.text(30, 11, "time")
    p.arrow(30, 24, 30, 130)
    return p


def hiding_latency(warps: int = 2) -> Picture:
    """Show an SM whose warps each compute for one step, and then wait for five."""
    require("warps", warps, 1, 6)
    p = Picture(
        26 * warps + 42, f"With {warps} of these warps, the SM works {warps}/6 of the time."
    )
    for warp in range(warps):
        p.label(80, 16 + 26 * warp, f"warp {warp}")
        for start in range(warp, 12, 6):
            p.box(80 + 52 * start, 5 + 26 * warp, 52, 22, GREEN, "works")
            if waits := min(5, 11 - start):
                text = "waits for memory" if waits > 2 else "waits"
                p.box(132 + 52 * start, 5 + 26 * warp, 52 * waits, 22, EMPTY, text)
    p.label(80, 26 * warps + 25, "the SM")
    steps = [(GREEN, "works") if step % 6 < warps else (RED, "idle") for step in range(12)]
    p.cells(80, 26 * warps + 14, steps, 52, 22)
    return p


def cluster() -> Picture:
    p = Picture(150, "The blocks of a cluster run at the same time, and can reach each other.")
    p.box(30, 5, 660, 140, EMPTY)
    p.text(360, 18, "one cluster")
    for block in range(4):
        x = 50 + 165 * block
        p.box(x, 34, 125, 50, BLUE, f"block {block}\non its own SM")
        p.box(x, 90, 125, 40, AMBER, "shared memory")
        if block:
            p.arrow(x - 38, 104, x - 2, 104)
            p.arrow(x - 2, 116, x - 38, 116)
    return p
