"""Patterns of cp.async whose traces are compared with a GPU's counts, and how to record those.

To record again, on a GPU with counters: python tests/debug/copy_patterns.py [file]
"""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np

import workbench as wb

RECORDING = Path(__file__).with_suffix(".json")
FORMS = {"cg 16": ("cg", 16), "ca 16": ("ca", 16), "ca 8": ("ca", 8), "ca 4": ("ca", 4)}
LANES = np.arange(32)


def tiles(width):
    """Rows of a matrix go to a tile that is plain, padded or swizzled."""
    for row in (16, 32, 64, 128, 256, 512):
        if row // width > 32:
            continue
        y, x = np.divmod(LANES * width, row)
        for pitch in sorted({row, row + 16, row + 32, row * 2, 1024, 1040, 1056, 1088}):
            for start, padding in product((0, 16, 64), (0, 16)):
                yield y * pitch + x + start, y * (row + padding) + x
            plain = y * row + x
            yield y * pitch + x, plain ^ (plain >> 7 & 7) << 4


def scattered(width, random):
    straight = LANES * width
    for places in (32, 64, 128, 512) * 10:
        yield straight, random.permutation(places)[:32] * width
        yield random.permutation(places)[:32] * width, straight
    for _ in range(20):
        yield tuple(random.permutation(128)[:32] * width for _ in range(2))
    yield straight * 0, straight
    for stride in (2, 4, 8):
        yield straight * stride, straight
        yield straight, straight * stride
    for shift in range(0, 128, max(width, 8)):
        yield straight + shift, straight
        yield straight, straight + shift
    for lane in LANES:
        yield straight + 1024 * (lane <= LANES), straight
        yield straight + 1024 * (lane == LANES), straight


def patterns(form):
    """Return each lane's offset in global memory and in shared memory, for each pattern."""
    random = np.random.default_rng(0)
    every = {name: [*tiles(n), *scattered(n, random)] for name, (_, n) in FORMS.items()}
    return np.array(every[form], np.int32)


def launch_of(form, xp, unrolled):
    """One warp copies each pattern in turn. A GPU's counts are by instruction, so unroll there."""
    (cache, width), offsets = FORMS[form], patterns(form)
    source = f"""
    __global__ void copies(const char* x, const int* offsets) {{
        __shared__ __align__(1024) char tile[40960];
        #pragma unroll {len(offsets) if unrolled else 1}
        for (int i = 0; i < {len(offsets)}; ++i) {{
            const int* own = offsets + 64 * i + threadIdx.x;
            unsigned to = __cvta_generic_to_shared(tile + own[32]);
            asm volatile("cp.async.{cache}.shared.global [%0], [%1], {width}; cp.async.wait_all;"
                         :: "r"(to), "l"(x + own[0]) : "memory");
            __syncthreads();
        }}
    }}"""
    arrays = xp.zeros(1 << 16, np.int8), xp.asarray(offsets)
    return wb.kernel(source)[1](*arrays, block_dim=32, record_cmd=True)


def record(path):
    device = wb.set_device("cuda")
    found = {"made on": device.description}
    for form in FORMS:
        profile = wb.profile(launch_of(form, device.xp, unrolled=True), experiments=False)
        counts = [each.counts for each in profile.instructions if each.opcode == "LDGSTS"]
        found[form] = [(each.sectors, each.wavefronts) for each in counts if each.lanes]
    path.write_text(json.dumps(found, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]) if sys.argv[1:] else RECORDING)
