"""Triton's casts, narrow arithmetic and `tl.dot`, where its own interpreter differs from a GPU.

The CPU device is held to an H100's outputs under Triton 3.6. Casts between floats are equal in each
rounding mode, and so are casts to integers, but for a float outside an 8-bit integer's range. A
quotient of 16-bit floats can differ in its last 2 bits. `tl.dot` of float8 has `wgmma`'s 14-bit
sums, where it compiles to that. Other sums are in another order.
"""

from functools import cache, partial

import numpy as np
from recorded import Case

import workbench as wb

# The bits of each type's exponent and fraction.
FLOATS = {
    "fp8e5": (5, 2),
    "fp8e4nv": (4, 3),
    "fp8e4b15": (4, 3),
    "fp16": (5, 10),
    "bf16": (8, 7),
    "fp32": (8, 23),
    "fp64": (11, 52),
}


@cache
def kernel(name):
    import triton_numerics

    return wb.kernel(getattr(triton_numerics, name))


def triton_type(name):
    import triton.language as tl

    return tl.dtype(name)


def bits_type(name):
    return np.dtype(f"u{triton_type(name).primitive_bitwidth // 8}")


def encoded(name, signs, exponents, fractions):
    """`exponents` are biased."""
    high, low = FLOATS[name]
    fields = (np.asarray(each).astype("u8") for each in (signs, exponents, fractions))
    bits = next(fields) << (high + low) | next(fields) << low | next(fields)
    return bits.astype(bits_type(name))


def patterns(name):
    """Every value of up to 16 bits. Of wider ones, those at and beside narrower types' ties."""
    dtype = bits_type(name)
    if dtype.itemsize <= 2:
        return np.arange(256**dtype.itemsize).astype(dtype)
    if name not in FLOATS:
        tops = np.array([1 << 8 | 1, 1 << 8 | 3, 1 << 11 | 1, 1 << 11 | 3], dtype)
        ties = tops[:, None] << np.arange(32, dtype=dtype) * (dtype.itemsize // 4)
        return np.concatenate([ties, ties + 1, ties - 1, -ties]).ravel()
    high, low = FLOATS[name]
    middle, last = 2 ** (high - 1) - 1, 2**high - 1
    far = [0, 1, middle - 126, middle - 127, middle + 127, last - 1, last]
    near = [*range(-27, 18), *range(29, 35), *range(61, 67)]
    exponents = [*far, *(middle + each for each in near)]
    ties = [n << (low - 4) for n in range(16)]
    ties += [n << (low - bits) for bits in (8, 11) for n in (1, 3, 2**bits - 1)]
    fractions = [(tie + step) % 2**low for tie in ties for step in (0, 1, -1)]
    return encoded(name, *np.meshgrid([0, 1], exponents, sorted(fractions))).ravel()


def readable(label, name, bits):
    """A float8 or an integer stays as bits. Other NaNs need not have a GPU's payload."""
    if name not in ("fp16", "bf16", "fp32", "fp64"):
        return {label: bits}
    values = (
        (bits.astype("u4") << 16).view("f4") if name == "bf16" else bits.view(f"f{bits.itemsize}")
    )
    return {label: values, f"{label}, is -0": (values == 0) & np.signbit(values)}


def conversions(source, targets, xp):
    x = patterns(source)
    pairs = [(*each.split(), None)[:2] for each in targets]
    outputs = tuple(xp.zeros(x.size, bits_type(name)) for name, _ in pairs)
    types, roundings = tuple(triton_type(n) for n, _ in pairs), tuple(r for _, r in pairs)
    kernel("convert")[x.size // 256,](xp.asarray(x), outputs, triton_type(source), types, roundings)
    results = {}
    for target, (name, _), output in zip(targets, pairs, outputs, strict=True):
        results |= readable(target, name, wb.to_numpy(output))
    return results


def edges(name, count):
    """Zeros, subnormals, the largest numbers, infinities and NaNs, and then others."""
    if name.startswith("fp8") and count == 256:
        return patterns(name)
    high, low = FLOATS[name]
    one, last, full = 2 ** (high - 1) - 1, 2**high - 1, 2**low - 1
    special = [(0, 0), (0, 1), (0, full), (1, 0), (one, 0), (one, full), (last - 1, full)]
    special += [(last, 0), (last, 1), (last, full)]
    rng = np.random.default_rng(count)
    signs, fractions = rng.integers(2, size=count), rng.integers(full + 1, size=count)
    exponents = one + rng.integers(-6, 7, size=count)
    exponents[:10], fractions[:10] = zip(*special, strict=True)
    return encoded(name, signs, exponents, fractions)


def arithmetic(name, xp):
    x, y = (xp.asarray(each.ravel()) for each in np.meshgrid(edges(name, 32), edges(name, 16)))
    outputs = xp.zeros((512, 15), "f4")
    kernel("arithmetic")[2,](x, y, outputs, triton_type(name), enable_fp_fusion=False)
    return {"results": wb.to_numpy(outputs).T}


def selection(name, xp):
    outputs = xp.zeros((3, 256), "u1")
    kernel("selection")[1,](xp.asarray(patterns(name)), outputs, triton_type(name))
    return {"results": outputs}


class Dot:
    """One `tl.dot`, for `rows` rows in each program."""

    def __init__(self, left, right, rows, depth=64, total="f4", **settings):
        self.left, self.right, self.rows, self.depth = left, right, rows, depth
        self.total, self.settings = total, settings

    def run(self, xp, a, b, c):
        a, b, c = (xp.asarray(each) for each in (a, b, c.astype(self.total)))
        constants = triton_type(self.left), triton_type(self.right), self.rows, self.depth
        kernel("product")[len(a) // self.rows,](a, b, c, *constants, **self.settings)
        return c

    def products(self, xp):
        """Each sum has one product, of edge values or of every float8."""
        count = 256 if self.left.startswith("fp8") else 64
        a = np.zeros((count, self.depth), bits_type(self.left))
        b = np.zeros((self.depth, 16), bits_type(self.right))
        a[:, 0], b[0] = edges(self.left, count), edges(self.right, 16)
        return {"single": self.run(xp, a, b, np.zeros((count, 16)))}

    def sums(self, xp, small=False):
        """The factors are between 1/64 and 4, and the sums are up to 100."""
        rng, shapes = np.random.default_rng(0), ((self.rows, self.depth), (self.depth, 16))

        def numbers(name, shape):
            high, low = FLOATS[name]
            exponents = 2 ** (high - 1) - 1 + rng.integers(-6, 2, shape)
            signs, fractions = rng.integers(2, size=shape), rng.integers(2**low, size=shape)
            return encoded(name, signs, exponents, fractions)

        start = numbers("fp32", (self.rows, 16)).view("f4") * 16
        results = {"sums": self.run(xp, *map(numbers, (self.left, self.right), shapes), start)}
        if small:
            # Zeros and subnormals of float8 take part in the alignment in their own way.
            a, b = (rng.integers(256, size=shape).astype("u1") for shape in shapes)
            a, b = a & 0x87 | (a & 0x38) * (a % 5 == 0), np.where(b & 0x7C == 0x7C, 0, b)
            results["small"] = self.run(xp, a, b, start * (rng.integers(2, size=start.shape) / 64))
        return results


FLOAT8 = ["fp8e5", "fp8e4nv", "fp8e4b15"]
# A uint8 that is out of range is undefined: on a GPU it spills into its neighbour.
INTEGERS = ["int8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
CONVERSIONS = {
    "fp8e5": ["fp16", "bf16", "fp32"],
    "fp8e4nv": ["fp16", "bf16", "fp32"],
    "fp8e4b15": ["fp16", "fp32"],
    "fp16": [*FLOAT8, "fp8e4b15 rtz", "bf16", "int8", "uint32"],
    "bf16": ["fp8e5", "fp8e4nv", "fp16", "int8", "uint16"],
    "fp32": [*FLOAT8, "fp8e5 rtz", "fp16", "fp16 rtz", "bf16", "bf16 rtz", *INTEGERS],
    "fp64": ["fp32", "fp16", "bf16", *INTEGERS],
    "int32": ["fp16", "bf16", "fp32"],
    "uint64": ["fp16", "bf16", "fp32"],
}
# With 64 rows and 4 warps an H100 uses `wgmma`, and otherwise `mma`.
# The last bits of these sums depend on their order.
FLOAT32_SUMS = {
    "default": Dot("fp32", "fp32", 64),
    "tf32, 16 rows": Dot("fp32", "fp32", 16, PRECISION="tf32"),
    "tf32, 2 rows": Dot("fp32", "fp32", 2, ALLOW_TF32=True),
    "no tf32": Dot("fp32", "fp32", 16, ALLOW_TF32=False),
    **{n: Dot("fp32", "fp32", 16, PRECISION=n) for n in ("ieee", "tf32x3", "bf16x3", "bf16x6")},
    "fp16": Dot("fp16", "fp16", 64),
    "bf16": Dot("bf16", "bf16", 16),
    "fp8e4b15": Dot("fp8e4b15", "fp8e4b15", 16),
    "fp8e5, 16 rows": Dot("fp8e5", "fp8e5", 16),
    "fp8e4nv, 2 warps": Dot("fp8e4nv", "fp8e4nv", 64, num_warps=2),
    "fp8e4nv, imprecise 0": Dot("fp8e4nv", "fp8e4nv", 64, IMPRECISE=0),
}
FLOAT16_SUMS = {
    "fp16 into fp16": Dot("fp16", "fp16", 64, total="f2"),
    "fp16 into fp16, 16 rows": Dot("fp16", "fp16", 16, total="f2"),
    "fp8e4nv into fp16, 16 rows": Dot("fp8e4nv", "fp8e4nv", 16, total="f2"),
}
FLOAT8_SUMS = {
    "fp8e5": Dot("fp8e5", "fp8e5", 64),
    "fp8e4nv": Dot("fp8e4nv", "fp8e4nv", 64, depth=128),
    "fp8e4nv by fp8e5": Dot("fp8e4nv", "fp8e5", 64),
    "fp8e4nv, imprecise 64": Dot("fp8e4nv", "fp8e4nv", 64, depth=128, IMPRECISE=64),
    "fp8e4nv into fp16": Dot("fp8e4nv", "fp8e4nv", 64, total="f2"),
}
CASES = [
    *(Case(f"from {n}", partial(conversions, n, to)) for n, to in CONVERSIONS.items()),
    # Results are widened to float32, so only a quotient, which is one, can be this near.
    *(Case(f"arithmetic {n}", partial(arithmetic, n), ulps=2) for n in ("fp16", "bf16")),
    *(Case(f"selection {name}", partial(selection, name)) for name in FLOAT8[:2]),
    *(Case(f"products {n}", dot.products, ulps=2) for n, dot in FLOAT32_SUMS.items()),
    *(Case(f"products {n}", dot.products) for n, dot in (FLOAT16_SUMS | FLOAT8_SUMS).items()),
    *(Case(f"sums {name}", dot.sums, atol=1e-4) for name, dot in FLOAT32_SUMS.items()),
    *(Case(f"sums {name}", dot.sums, ulps=1) for name, dot in FLOAT16_SUMS.items()),
    *(Case(f"sums {name}", partial(dot.sums, small=True)) for name, dot in FLOAT8_SUMS.items()),
]
