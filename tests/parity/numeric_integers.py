"""Cases for integers: intrinsics, conversions, vector types, and what C++ leaves undefined."""

from itertools import product

import numpy as np
from expression_table import Table, calls, columns
from numeric_floats import INF, MODES, NAN

INTEGERS = [
    f"{sign} {name}"
    for name in ("char", "short", "int", "long long")
    for sign in ("signed", "unsigned")
]
UNSIGNED = "const unsigned ua = a, ub = b, uc = c; const unsigned long long ul = l, um = m;"


def signed(values, dtype):
    """Wrap whole numbers of any size into a signed type."""
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def made(vector):
    # NVRTC has no make_ function for the types that name their alignment.
    if vector.endswith("a"):
        return vector + "{7}"
    return f"make_{vector}({', '.join('7' * int(vector[-1]))})"


def intrinsic_cases():
    random = np.random.RandomState(4)
    words = [0, -1, 0x7FFF7F80, 0x80008001]
    rows = [(a, b, a ^ b) for a, b in product(words, repeat=2)]
    rows += [(2**31, 1, 32), (2**31 - 1, 2**31 - 1, 31), (0x01FF02FE, 0x02FE0203, 33)]
    rows += random.randint(0, 2**32, (5, 3), np.int64).tolist()
    a, b, c = zip(*rows, strict=True)
    inputs = {name: signed(v, np.int32) for name, v in zip("abc", (a, b, c), strict=True)}
    inputs["l"] = signed([x << 32 | z % 2**32 for x, _, z in rows], np.int64)
    inputs["m"] = signed([y << 32 | x % 2**32 for x, y, _ in rows], np.int64)
    setup = f"""{UNSIGNED} bool p, q;
        const char4 c4 = make_char4(a, b, c, -7); const uchar4 u4 = make_uchar4(a, b, c, 200);
        const short2 s2 = make_short2(a, b); const ushort2 u2 = make_ushort2(a, b);"""
    table = Table("integer", inputs, setup=setup)

    scalar = calls("__popc __clz __ffs __brev __nv_bswap16 __nv_bswap32", "a")
    scalar |= calls("__popcll __clzll __ffsll __brevll __nv_bswap64", "l")
    # The least integer has no absolute value.
    scalar |= calls("abs", "a | 1") | calls("labs llabs", "l | 1")
    scalar |= calls("__mul24 __umul24 __mulhi __umulhi umin umax", "a, b")
    scalar |= calls("__hadd __rhadd __uhadd __urhadd", "a, b")
    scalar |= calls("__mul64hi __umul64hi llmin llmax ullmin ullmax", "l, m")
    scalar |= calls("__sad __usad __byte_perm", "a, b, c")
    scalar |= calls([f"__funnelshift_{way}" for way in ("l", "lc", "r", "rc")], "a, b, c")
    scalar |= calls("__fns", "a, b & 31, c % 5")
    pairs = ["a, b", "ua, b", "a, ub", "ua, ub", "l, m", "ul, m", "(long)l, (long)m"]
    overloads = [f"{name}({pair})" for name in ("min", "max") for pair in pairs]
    dots = [f"__dp4a({each})" for each in ("a, b, c", "ua, ub, uc", "c4, c4, c", "u4, u4, uc")]
    for arguments in ("a, b, c", "ua, ub, uc", "s2, c4, c", "u2, u4, uc"):
        dots += [f"__dp2a_lo({arguments})", f"__dp2a_hi({arguments})"]

    tests = ["eq", "ne", *(op + s for op in ("lt", "le", "gt", "ge") for s in "su")]
    binary = ["add", "sub", "haddu", *(way + test for way in ("cmp", "set") for test in tests)]
    binary += [op + s for op in ("avg", "absdiff", "sad", "max", "min") for s in "su"]
    binary += [f"{op}{s}s" for op in ("add", "sub") for s in "su"]
    packed = calls([f"__v{op}{n}" for op in binary for n in "24"], "a, b")
    packed |= calls([f"__v{op}{n}" for op in ("abs", "absss", "neg", "negss") for n in "24"], "a")

    dpx = {}
    for op, kind in product(("max", "min"), ("s32", "u32", "s16x2", "u16x2")):
        for relu in ("", "_relu") if kind[0] == "s" else ("",):
            dpx |= calls([f"__vi{op}3_{kind}{relu}"], "a, b, c")
            # Cut down, so that no signed sum overflows.
            operands = "a >> 1, b >> 1, c" if kind == "s32" else "a & 0x3fff3fff, b & 0xbfffbfff, c"
            dpx |= calls([f"__viadd{op}_{kind}{relu}"], operands)
        if kind[0] == "s":
            dpx |= calls([f"__vi{op}_{kind}_relu"], "a, b")
        name = f"__vib{op}_{kind}"
        call = f"{name}(a, b, &p, &q)" if "x2" in kind else f"q = 0, {name}(a, b, &p)"
        dpx |= {name: call, f"{name} flags": f"{call}, 2 * p + q"}

    to_real = calls("__int2double_rn __uint2double_rn __int_as_float __uint_as_float", "a")
    to_real |= calls("__longlong_as_double", "l") | calls("__hiloint2double", "a, b")
    for mode in MODES:
        to_real |= calls([f"__{n}2float_{mode}" for n in ("int", "uint")], "a")
        wide = product(("ll", "ull"), ("float", "double"))
        to_real |= calls([f"__{n}2{real}_{mode}" for n, real in wide], "l")

    vectors = {}
    for name in ("char", "short", "int", "long", "longlong", "float", "double"):
        wide = ("4_16a", "4_32a") if name in ("long", "longlong", "double") else ()
        for base in (name,) if name in ("float", "double") else (name, f"u{name}"):
            kinds = [base + shape for shape in ("1", "2", "3", "4", *wide)]
            # Thread i describes the type of shape i.
            vectors[base] = " + ".join(
                f"(threadIdx.x == {i}) * (1000 * sizeof({kind}) + 10 * alignof({kind})"
                f" + (int){made(kind)}.x)"
                for i, kind in enumerate(kinds)
            )
    return [
        table.exact("intrinsics", scalar),
        table.exact("overloads", overloads + dots),
        table.exact("packed", packed),
        table.exact("dpx", dpx),
        table.exact("to floating point", to_real),
        # They have a source of their own, since CUDA 12 lacks some.
        Table("integer", inputs).exact("vector types", vectors),
    ]


def conversion_cases():
    sizes = [0.5, 1, 1.5, 2.5, 127.9, 200, 300, 40000, 70000, 2**31, 3e9, 2**32, 2**63, 1e19, 2**64]
    sizes += [0, 1e-50, 1e-40, 1 + 2**-24, 1e39, INF]
    d = np.array([NAN, *sizes, *(-float(size) for size in sizes)], np.float64)
    with np.errstate(over="ignore"):
        table = Table("conversion", {"f": d.astype(np.float32), "d": d})
    named = calls("__float_as_int __float_as_uint", "f")
    named |= calls("__double_as_longlong __double2hiint __double2loint", "d")
    for mode in MODES:
        named |= calls([f"__float2{n}_{mode}" for n in ("int", "uint", "ll", "ull")], "f")
        named |= calls([f"__double2{n}_{mode}" for n in ("int", "uint", "ll", "ull", "float")], "d")
    casts = {f"({t}){x}": f"stored(({t}){x})" for x in "fd" for t in [*INTEGERS, "char", "bool"]}
    return [table.exact("intrinsics", named), table.exact("casts", casts)]


def undefined_cases():
    counts = [0, 1, -1, -2, 31, 32, 33, 63, 64, 65, 256, -32, -64, 2**31, 2**32, 2**32 + 1]
    values = [(0, 0), (77, 77), (-77, -77), (-(2**31), -(2**63)), (2**31 - 1, 2**40 + 5)]
    inputs = columns("alm", [(*pair, n) for pair, n in product(values, counts)], np.int64)
    inputs |= {"a": inputs["a"].astype(np.int32), "b": inputs["m"].astype(np.int32)}
    table = Table("undefined", inputs, setup=f"const int c = 0; {UNSIGNED}")
    shifts = [f"{x} {op} {n}" for op in ("<<", ">>") for x in ("a", "ua", "l", "ul") for n in "bm"]
    # A quotient and a remainder of the same operands would be computed from each other.
    pairs = [("a", "b"), ("ua", "ub"), ("l", "m"), ("ul", "um")]
    quotients = {f"{x} {op} {y}": f"stored({x}) {op} stored({y})" for op in "/%" for x, y in pairs}
    return [table.exact("shifts", shifts), table.exact("division", quotients)]


def own_names_case():
    """A program's own function takes the place of a built-in one."""
    head = """
        __device__ float erfinvf(float x) { return x + 1; }
        __device__ float rsqrt(float x) { return x + 2; }
        __device__ unsigned umin(unsigned a, unsigned b) { return a + b; }
        __device__ float norm(float3 v) { return v.z; }
        template <class T> __device__ T max(T a, T b) { return a + b; }
    """
    table = Table("own", {"x": np.float32([2.5, 7])}, head, "const float y0 = x, j1 = 2 * y0;")
    uses = ["erfinvf(x)", "rsqrt(x)", "umin(x, 3)", "norm(make_float3(x, y0, j1))"]
    return table.exact("functions", [*uses, "max(x, j1)", "max<int>(x, j1)"])


CASES = [*intrinsic_cases(), *conversion_cases(), *undefined_cases(), own_names_case()]
