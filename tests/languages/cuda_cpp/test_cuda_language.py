"""The same CUDA C++ gives the same answers on every device."""

import math

import numpy as np
from sources import listed, needs_clusters

import workbench as wb

LANES = np.arange(64) % 32


def run(xp, body, *arrays, head="", grid=1, block=64, **options):
    """Run a kernel whose parameters are the arrays a, b, c. Return them afterwards."""
    types = {"i4": "int", "u4": "unsigned", "i8": "long long", "u8": "unsigned long long"}
    types |= {"f2": "__half", "f4": "float", "f8": "double"}
    parameters = ", ".join(
        f"{types[x.dtype.str[1:]]}* {name}" for name, x in zip("abc", arrays, strict=False)
    )
    source = f"{head}\n__global__ void k({parameters}) {{ const int t = threadIdx.x;\n{body} }}"
    there = [xp.array(array) for array in arrays]
    wb.kernel(source, "k")[grid](*there, block_dim=block, **options)
    return [wb.to_numpy(array) for array in there]


def ints(*shape):
    return np.zeros(shape, np.int32)


def test_tree_reduction_in_shared_memory(xp):
    data = np.random.default_rng(0).integers(0, 100, 1024).astype(np.int32)
    body = """
        __shared__ int s[256];
        s[t] = a[blockIdx.x * 256 + t];
        for (int half = 128; half; half /= 2) {
            __syncthreads();
            if (t < half) s[t] += s[t + half];
        }
        if (t == 0) b[blockIdx.x] = s[0];"""
    _, sums = run(xp, body, data, ints(4), grid=4, block=256)
    assert sums.tolist() == data.reshape(4, 256).sum(axis=1).tolist()


def test_warp_synchronous_code_on_volatile_memory(xp):
    body = """
        __shared__ volatile int s[64];
        s[t] = t;
        __syncthreads();
        if (t < 32) { s[t] += s[t + 32]; s[t] += s[t + 16]; s[t] += s[t + 8];
                      s[t] += s[t + 4]; s[t] += s[t + 2]; s[t] += s[t + 1]; }
        if (t == 0) *a = s[0];"""
    assert run(xp, body, ints(1))[0].tolist() == [2016]


def test_barriers_count_votes_and_ignore_finished_threads(xp):
    body = """
        a[0] = __syncthreads_count(t % 4 == 0);
        a[1] = __syncthreads_and(t < 63); a[2] = __syncthreads_or(t == 63);
        __shared__ int s;
        if (t >= 32) return;
        if (t == 31) s = 5;
        __syncthreads();
        a[3] = s;"""
    assert run(xp, body, ints(4))[0].tolist() == [16, 0, 1, 5]


def test_shuffles(xp):
    body = """
        const unsigned all = 0xffffffff;
        a[t] = __shfl_sync(all, t, 3, 8);
        a[64 + t] = __shfl_up_sync(all, t, 2);
        a[128 + t] = __shfl_down_sync(all, t, 3, 16);
        a[192 + t] = __shfl_xor_sync(all, t, 5);
        a[256 + t] = t % 2 ? __shfl_sync(0xaaaaaaaa, t, 1) : __shfl_sync(0x55555555, t, 2);
        double sum = t + 0.5;
        for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(all, sum, step);
        b[t] = sum;"""
    got, sums = run(xp, body, ints(5, 64), np.zeros(64))
    t = np.arange(64)
    assert got.tolist() == [
        (t // 8 * 8 + 3).tolist(),
        np.where(LANES >= 2, t - 2, t).tolist(),
        np.where(t % 16 < 13, t + 3, t).tolist(),
        (t ^ 5).tolist(),
        (t - LANES + 2 - t % 2).tolist(),
    ]
    assert sums.tolist() == [512] * 32 + [1536] * 32


def test_votes_and_matches_in_a_partial_warp(xp):
    body = """
        unsigned all = __activemask();
        a[t] = all; a[40 + t] = __ballot_sync(all, t % 2);
        a[80 + t] = __any_sync(all, t == 39) + 2 * __all_sync(all, t < 32);
        a[120 + t] = __match_any_sync(all, t / 4);
        __syncwarp(all);"""
    (got,) = run(xp, body, np.zeros((4, 40), np.uint32), block=40)
    assert got[:, 0].tolist() == [0xFFFFFFFF, 0xAAAAAAAA, 2, 0xF]
    assert got[:, 39].tolist() == [0xFF, 0xAA, 1, 0xF0]


def test_lanes_that_call_a_function_from_two_branches_are_not_together(xp):
    head = """__device__ void count(int* total) {
        unsigned here = __activemask();
        if (threadIdx.x % 32 == __ffs(here) - 1) atomicAdd(total, __popc(here));
    }"""
    body = "if (t % 2) count(a); else { __nanosleep(0); __syncwarp(0x55555555); count(a + 1); }"
    assert run(xp, body, ints(2), head=head)[0].tolist() == [32, 32]
    if xp is np:
        body = "if (t % 2) count(a); else count(a + 1);"
        assert run(xp, body, ints(2), head=head)[0].tolist() == [32, 32]


def test_both_compilers_take_the_same_branches(xp):
    body = """#if __CUDACC_VER_MAJOR__ >= 12 && CUDART_VERSION >= 12000 && CUDA_VERSION >= 12000
        #if !defined(__clang__) && !defined(__GNUC__) && !defined(__linux__)
        asm volatile("" ::: "memory"); *a = __isGlobal(a) * RAND_MAX;
        #endif
        #endif
    """
    head = "#include <cuda.h>\n#include <cstdlib>"
    assert run(xp, body, ints(1), head=head)[0].tolist() == [2**31 - 1]


def test_atomics(xp):
    body = """
        atomicAdd(a, 2); atomicSub(a + 1, 1); atomicMax(a + 2, t); atomicMin(a + 3, -t);
        atomicOr(a + 4, 1 << t % 8); atomicXor(a + 5, t + 1); atomicAnd(a + 6, t);
        if (atomicCAS(a + 7, 0, 9) == 0) atomicAdd(a + 8, 1);
        atomicExch(a + 9, 4); atomicInc((unsigned*)a + 10, 9); atomicDec((unsigned*)a + 11, 9);
        __shared__ float s;
        if (t == 0) s = 0;
        __syncthreads(); atomicAdd(&s, 0.5f); __syncthreads();
        if (t == 0) atomicAdd(b, (double)s);
        atomicAdd(c, 1ull << 33);"""
    a, b, c = run(xp, body, ints(12), np.zeros(1), np.zeros(1, np.uint64), grid=3)
    assert a.tolist() == [384, -192, 63, -63, 255, 64, 0, 9, 1, 4, 2, 8]
    assert (b[0], c[0]) == (96, 192 << 33)


def test_one_warp_can_spin_until_another_sets_a_flag(xp):
    body = (
        "if (t == 0) { while (atomicAdd(a, 0) == 0) {} a[1] = 7; } if (t == 63) atomicExch(a, 1);"
    )
    assert run(xp, body, ints(2))[0].tolist() == [1, 7]


MATH = {
    "sqrtf(x)": np.sqrt,
    "rsqrtf(x)": lambda x: x**-0.5,
    "expf(x) + __expf(-x)": lambda x: np.exp(x) + np.exp(-x),
    "logf(x) + log2(x) + log1pf(x)": lambda x: np.log(x) + np.log2(x) + np.log1p(x),
    "sinf(x) * cos(x) + tanhf(x)": lambda x: np.sin(x) * np.cos(x) + np.tanh(x),
    "powf(x, 1.5f) + pow(x, 2) + pow(2, x) + sqrt(4.0)": lambda x: x**1.5 + x**2 + 2**x + 2,
    "floorf(x) + ceilf(x) + roundf(x)": lambda x: np.floor(x) + np.ceil(x) + np.round(x),
    "fmaxf(x, 1) + min(x, 2.0) + abs(-x)": lambda x: np.maximum(x, 1) + np.minimum(x, 2) + x,
    "atan2f(x, 2) + fmodf(x, 0.7f)": lambda x: np.arctan2(x, 2) + x % 0.7,
    "erff(x) + fmaf(x, x, 1)": lambda x: np.vectorize(math.erf)(x) + x * x + 1,
}


def test_math(xp):
    x = np.linspace(0.11, 3, 64, dtype=np.float32)
    body = "float x = a[t];" + "".join(f"b[{64 * i} + t] = {f};" for i, f in enumerate(MATH))
    _, got = run(xp, body, x, np.zeros((len(MATH), 64), np.float32))
    right = [function(x.astype(float)) for function in MATH.values()]
    np.testing.assert_allclose(got, right, rtol=1e-5, atol=1e-6)


def test_math_of_mixed_types_is_in_double(xp):
    head = "#include <cmath>\ntemplate <class T> __device__ T hypot(T, T) { return 7; }"
    body = """
        a[0] = pow(1.1f, 2.0); a[1] = std::pow(2, t + 3); a[2] = sqrt(t + 2);
        a[3] = fma(2, 3.0f, 0.1); a[4] = hypot(3, 4);
        static_assert(sizeof pow(1.0f, 2) == 4 && sizeof fmax(1.0f, 0) == 4);"""
    wanted = [float(np.float32(1.1)) ** 2, 8, math.sqrt(2), 6.1, 7]
    np.testing.assert_allclose(run(xp, body, np.zeros(5), head=head, block=1)[0], wanted, 1e-14)


def test_a_whole_file_has_mixed_math_and_integer_macros_with_no_include(xp):
    body = "a[0] = pow(2, t + 3); a[1] = UINT64_C(1) << 40 >> 39;"
    assert run(xp, body, ints(2), head="int main() {}", block=1)[0].tolist() == [8, 2]


def test_initializer_lists_and_hints_to_the_compiler(xp):
    head = "#include <initializer_list>\n#include <stdint.h>"
    body = """
        int* p = (int*)__builtin_assume_aligned(a, 16);
        for (int d : {-1, t + 4}) p[0] += d;
        #pragma unroll
        p[1] = INT64_C(1) << 40 >> 39;"""
    assert run(xp, body, ints(2), head=head, block=1)[0].tolist() == [3, 2]


def test_integer_intrinsics_and_edge_cases(xp):
    body = """
        b[0] = __popc(a[0]); b[1] = __clz(a[3]); b[2] = __ffs(a[0]); b[3] = __brev(1);
        b[4] = a[1] / a[2]; b[5] = a[1] % a[2]; b[6] = 1 << a[0]; b[7] = a[1] >> a[0];
        b[8] = (int)(a[0] * 1e30f); b[9] = (unsigned)(a[2] * 5.0f); b[10] = a[0] / a[3];
        b[11] = (unsigned)a[0] % (unsigned)a[3]; b[12] = -7 / (a[2] + 3);"""
    _, got = run(xp, body, np.array([40, -(2**31), -1, 0], np.int32), ints(13), block=1)
    low = -(2**31)
    assert got.tolist() == [2, 32, 4, low, low, 0, 0, -1, 2**31 - 1, 0, -1, -1, -3]


def test_half_rounds_as_numpy_does(xp):
    rng = np.random.default_rng(1)
    x = (rng.standard_normal(4096) * 10.0 ** rng.integers(-9, 6, 4096)).astype(np.float32)
    x[:6] = [65519.9, 65520, 2.0**-25, 1 + 2.0**-11, np.inf, -0.0]
    body = """int i = blockIdx.x * 64 + t;
        b[i] = __float2half(a[i]);
        c[i] = __hadd(b[i], b[i]); a[i] = __half2float(b[i]);"""
    halves = np.zeros(4096, np.float16)
    a, b, c = run(xp, body, x, halves, halves, head="#include <cuda_fp16.h>", grid=64)
    with np.errstate(over="ignore"):
        right = x.astype(np.float16)
        assert (b.tobytes(), c.tobytes()) == (right.tobytes(), (right + right).tobytes())
    assert a.tolist() == right.tolist()


def test_pairs_of_halves_and_rarer_functions(xp):
    body = """
        half2 h = __hfma2(half2(__int2half_rn(2), 3.0f), __float22half2_rn(make_float2(4, 5)),
                          __float2half2_rn(0.5f));
        a[0] = __low2float(h); a[1] = __high2float(h); a[2] = modff(__ldcs(a + 2), a + 3);
        a[4] = norm3df(1, 2, 2) + __float2uint_rn(2.5f);"""
    (got,) = run(xp, body, np.full(5, 7.25, "f"), head="#include <cuda_fp16.h>", block=1)
    assert got.tolist() == [8.5, 15.5, 0.25, 7, 5]


def test_functions_structs_lambdas_recursion_and_globals(xp):
    head = """
        __constant__ int table[3] = {10, 20, 30};
        __device__ int calls;
        template <class T> struct Pair { T a, b; __device__ T sum() const { return a + b; } };
        __device__ Pair<int> swapped(Pair<int> p) { return {p.b, p.a}; }
        __device__ void bump(int& x, const int* by) { x += by[1]; }
        __device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"""
    body = """
        int local[3] = {1, 2, 3};
        bump(local[t % 3], table);
        auto twice = [&](int i) { return 2 * local[i]; };
        float4 v = make_float4(1, 2, 3, 4);
        ((float4*)b)[t] = v;
        switch (t) { case 0: a[t] = twice(0); break; case 1: a[t] = swapped({1, 5}).a; break;
                     case 2: a[t] = fib(10); break;
                     default: a[t] = "a,(%\\"]"[t] + Pair<int>{1, 2}.sum(); }
        if (t == 0) a[4] = ++calls + threadIdx.y + dim3(blockDim).x;"""
    a, b = run(xp, body, ints(5), np.zeros(16, np.float32), head=head, block=4)
    assert (a.tolist(), b.tolist()) == ([42, 5, 55, ord("%") + 3, 5], [1, 2, 3, 4] * 4)


def test_an_array_of_pointers(device, xp):
    target = xp.zeros(2, np.int32)
    address = target.ctypes.data if xp is np else target.data.ptr
    kernel = wb.kernel("__global__ void k(int** table, int* keep) { table[0][1] = 3; }")
    kernel[1](xp.asarray([address], np.uint64), target)
    assert listed(target) == [0, 3]


def test_distributed_shared_memory(device, xp):
    needs_clusters(device)
    body = """
        auto cluster = cooperative_groups::this_cluster();
        __shared__ int mine;
        mine = blockIdx.x;
        cluster.sync();
        a[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % 4);
        cluster.sync();"""
    (got,) = run(xp, body, ints(8), head="#include <cooperative_groups.h>", grid=8, cluster_dim=4)
    assert got.tolist() == [1, 2, 3, 0, 5, 6, 7, 4]


def test_pointers_from_views_of_one_array_compare_and_subtract(xp):
    kernel = wb.kernel("""struct Range { const int *begin, *end; };
    __global__ void k(Range r, int n, int* out) {
        for (const int* p = r.begin; p < r.end; ++p) out[0] += *p;
        out[1] = r.end - r.begin;
        out[2] = r.begin + n == r.end;
        out[3] = (size_t)r.end - (size_t)r.begin;
        out[4] = r.begin == out;
        assert(out[1] == n);
    }""")
    x = xp.arange(8, dtype="i4")
    empty = xp.ndarray(0, "i4", x[4:].data)
    for begin, end in ((x, x[4:]), (x[:4], x[4:]), (x[:4], empty)):
        out = xp.zeros(5, "i4")
        cmd = kernel[1]({"begin": begin, "end": end}, 4, out, block_dim=1, record_cmd=True)
        assert not wb.check(cmd).findings
        cmd.launch()
        assert listed(out) == [6, 4, 1, 16, 0]


def test_a_pointer_in_an_integer_is_its_address(xp):
    kernel = wb.kernel("""__device__ size_t gap(size_t a, size_t b) { return b - a; }
    __global__ void k(long long* begin, long long* end, size_t* out) {
        size_t a = (size_t)begin, b = (size_t)end;
        out[0] = a, out[1] = gap(a, b), out[2] = a + 32 == b, out[3] = ((long long*)b)[-1];
    }""")
    x, out = xp.arange(8, dtype="i8"), xp.zeros(4, "u8")
    kernel[1](x[:4], x[4:], out, block_dim=1)
    assert listed(out) == [x.ctypes.data if xp is np else x.data.ptr, 32, 1, 3]


def test_dynamic_shared_arrays_start_together(xp):
    body = "extern __shared__ int p[], q[]; a[0] = p == q; a[1] = p + 3 - q;"
    assert run(xp, body, ints(2), block=1, shared_mem=16)[0].tolist() == [1, 3]
