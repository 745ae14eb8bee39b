"""Whole .cu files give up their kernels, and their host code is left out."""

import random
import time
from dataclasses import replace

import numpy as np
import pytest
from sources import ROOT, SAXPY, listed

import workbench as wb
from workbench import errors
from workbench.devices.compiling.program import Program
from workbench.languages.cuda_cpp import standalone
from workbench.languages.cuda_cpp.program import CudaCppProgram
from workbench.widgets.magics import register_cell

MAIN = "\nint main() { k<<<1, 1>>>(nullptr); std::cout << '}' << std::endl; }\n"

# The kernel `k` in each writes 42.
FILES = {
    "course": r"""
        #include <iostream>
        #include <vector>
        #include <chrono>
        #include <sys/time.h>
        #include <cublas_v2.h>
        #include <thrust/device_vector.h>
        #include <thrust/extrema.h>
        #include <helper_cuda.h>
        #include "../common/book.h"
        using namespace std;
        using namespace std::chrono;
        using namespace cv;
        using std::cout;
        namespace fs = std::filesystem;
        #define CHECK(call) do { if (call) { cerr << "}"; exit(1); } } while (0)
        const int N = 1'000, HALF = 21;
        const string name = "sum";
        const dim3 block(16, 16);
        static const char* label = R"x(")}; __global__ void fake() {)x";
        float *host_data, results[N];
        int (*callback)(int) = nullptr;
        typedef vector<float> Floats;
        struct GpuTimer {
            cudaEvent_t start, stop;
            GpuTimer() : start{}, stop(0) { cudaEventCreate(&start); }
            ~GpuTimer() { cudaEventDestroy(start); }
        } timer;
        cudaError_t launch(Floats& all, int n = 3);
        template <class T = int> void fill(vector<vector<T>>& v) try {
            #pragma omp parallel for
            for (auto& x : v) {}
        } catch (...) {}
        ostream& operator<<(ostream& out, const GpuTimer&) { return out; }
        __global__ void k(int* out) { int name = 2, block = N; *out = min(HALF, block) * name; }
    """,
    "extension": """
        #include <torch/extension.h>
        #include <ATen/cuda/CUDAContext.h>
        namespace { namespace ops::detail {
        constexpr int twice(int x) { return 2 * x; }
        int on_host(at::Tensor t) { return t.size(0); }
        } }
        extern "C" {
        __global__ void k(int* out) { *out = ops::detail::twice(uint8_t(*out + 21)); }
        void solve(int* out) { k<<<1, 1>>>(out); }
        }
        extern "C" void other(int* out) {}
        torch::Tensor forward(torch::Tensor x) {
            AT_DISPATCH_ALL_TYPES(x.type(), "k", ([&] { each([] __device__ (int) {}); }));
        }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
        REGISTER_OP(forward)
        REGISTER_KERNEL(Name("k").Device(GPU), Op<float>);
    """,
    "shared types": """
        #include <string>
        enum class Mode : int { Slow, Fast = 10 };
        enum { Two = 2 };
        typedef struct { int n; } Count;
        struct __align__(16) Vec final {
            int x, y;
            static int made;
            Vec() {}
            explicit Vec(const std::string& text) : x{1}, y(2) {}
            __host__ __device__ Vec(int x, int y) : x(x), y(y) {}
            __device__ int sum() const;
            friend std::ostream& operator<<(std::ostream& out, const Vec& v) { return out; }
          private:
            void print() const;
        };
        int Vec::made = 0;
        void Vec::print() const { std::cout << x; }
        __device__ int Vec::sum() const { return x + y; }
        template <class T, int Size = (3 > 2)> struct Width { static constexpr int value = 0; };
        template <> struct Width<Count> { static constexpr int value = 30; };
        struct Point { int x; } origin;
        static_assert(sizeof(Vec) == 16, "");
        __global__ void k(int* out) {
            __shared__ Vec v[1];
            v[0] = Vec(Two, (int)Mode::Fast);
            *out = v[0].sum() + Width<Count>::value + Point{0}.x;
        }
    """,
    "macros": """
        #ifdef __CUDACC__
        #define HD __host__ __device__
        #else
        #define HD
        #include <emulation.h>
        #endif
        #define INLINE HD inline
        #define OPEN namespace lib {
        #define CLOSE }
        #define CONSTANT(name, value) constexpr int c_##name = value;
        #define GET(name) c_##name
        #define PRINTER(T) void print_##T(T x) { std::cout << x; }
        #define KERNEL(name, T) \\
            __global__ void name(T* out) { *out = lib::add(GET(forty), c_two); } \\
            void launch_##name(T* out) { \\
                name<<<1, 1>>>(out); \\
            }
        OPEN
        INLINE int add(int a, int b) { return a + b; }
        PRINTER(int)
        CLOSE
        CONSTANT(forty, 40)
        CONSTANT(two, 2);
        KERNEL(k, int)
    """,
    "branches": """
        #if 0
        It's prose, with a { that never closes.
        #endif
        #ifdef _WIN32
        double now(LARGE_INTEGER t) {
        #else
        double now(timeval t) {
        #endif
            #define LATE 40
            return 0;
        }
        void end() {
        #ifdef VERBOSE
            puts("done"); }
        #else
        }
        #endif
        __host__ __device__ int two() {
        #if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ > 0)
            return 2;
        #else
            return now({});
        #endif
        }
        // A comment that goes on \\
        int main() {
        __global__ void k(int* out) { *out = LATE + two(); }
    """,
    "standard library": """
        #include <bits/stdc++.h>
        #include <cuda_fp16.h>
        using namespace std;
        template <class T> __device__ enable_if_t<is_integral_v<T>, T> most() {
            return std::numeric_limits<T>::max();
        }
        static_assert(is_same<decay_t<const int&>, int>::value && is_signed<float>::value, "");
        static_assert(is_unsigned_v<std::size_t> && is_pointer_v<int* const>, "");
        static_assert(numeric_limits<int64_t>::min() == INT64_MIN, "");
        static_assert(numeric_limits<float>::lowest() == -FLT_MAX, "");
        __global__ void k(int* out) {
            int a = std::max(1, std::min(2, 3)), b = std::clamp(50, 0, 37);
            if (numeric_limits<float>::infinity() > FLT_MAX) swap(a, b);
            a += std::isnan(numeric_limits<float>::quiet_NaN()) * std::floor(M_PI);
            *out = std::move(a) + max(b, 0) + (most<unsigned char>() - 255);
        }
    """,
    "an operating system is required": """
        #if defined(__linux__) || defined(__APPLE__) || defined(_WIN32)
        #define ANSWER 42
        #else
        #error unknown host
        #endif
        #ifdef __linux__
        #define LOAD(name, Type) Type name = (Type)dlsym(nullptr, #name)
        LOAD(draw, DrawFunction);
        #endif
        __global__ void k(int* out) { *out = ANSWER; }
    """,
    "virtual methods keep their place": """
        struct Shape { virtual ~Shape() {} int side; };
        #define NAMED(n) virtual const char* name() { return #n; } virtual void show() {}
        struct Named { NAMED(Named) int n; };
        __global__ void k(int* out) { *out = 10 + sizeof(Shape) + sizeof(Named); }
    """,
    "macros that hide braces": """
        #define BEGIN {
        #define END }
        #define FOR(i, n) for (int i = 0; i < n; ++i) {
        #define STRUCT(name) struct name {
        #define END_STRUCT };
        #define FUNCTION(name) __device__ int name() { int r = 0;
        #define END_FUNCTION return r; }
        #ifdef V2
        #define OPEN namespace lib { inline namespace v2 {
        #define CLOSE } }
        #else
        #define OPEN namespace lib {
        #define CLOSE }
        #endif
        void greet() BEGIN FOR(i, 3) puts(""); } END
        OPEN STRUCT(Box) int n; void print() { std::cout << n; } END_STRUCT CLOSE
        FUNCTION(forty)
            r = 30; int more = 10;
            FOR(i, more) ++r; }
        END_FUNCTION
        __global__ void k(int* out) { *out = forty() + lib::Box{2}.n; }
    """,
    "macros that declare": """
        #define LIST(X) X(one, 1) X(two, 2)
        #define AS_CONSTANT(n, v) constexpr int n = v;
        #define AS_PRINTER(n, v) void print_##n() { std::cout << v; }
        LIST(AS_CONSTANT)
        LIST(AS_PRINTER)
        #define BOTH(n) __device__ int d_##n() { return 4; } int h_##n() { return puts(""); }
        BOTH(four)
        #define WRAP(...) __VA_ARGS__
        WRAP(template <class A, class B> __device__ int five() { return 5; })
        WRAP(void greet() { puts(""); })
        #define HOST_SPACE(n) namespace n { void greet() { puts(""); } }
        HOST_SPACE(host)
        template <class T> __device__ void clear(T*) {}
        template <class T> void launch(T*) { puts(""); }
        #define INSTANCES(T) template __device__ void clear<T>(T*); template void launch<T>(T*)
        INSTANCES(int);
        #define API __device__
        API int six() { return 6; }
        #undef API
        #define API static
        API int report() { return puts(""); }
        #define CONSTEXPR constexpr
        CONSTEXPR int twice(int x) { return 2 * x; }
        #define CAT_(a, b) a##b
        #define CAT(a, b) CAT_(a, b)
        #define WIDTH 4
        struct CAT(Vec, WIDTH) { int n = 12; };
        __global__ void k(int* out) {
            *out = one + two + d_four() + five<int, int>() + six() + twice(*out + Vec4().n);
        }
    """,
    "names that are also macros": """
        inline cudaError_t check(cudaError_t e, int line) { std::cerr << line; return e; }
        #define check(e) { check(e, __LINE__); }
        #ifdef FAST
        #define SQUARE(x) ({ int t = x; t * t; })
        #define N 7
        #else
        __device__ int SQUARE(int x) { return x * x; }
        const int N = 6;
        #endif
        #ifdef CPU_ONLY
        #define __global__
        int six(int x) {
        #else
        __device__ int six(int x) {
        #endif
            return x;
        }
        __global__ void k(int* out) { *out = SQUARE(N) + six(6); }
    """,
    "unusual declarations": """
        #include <type_traits>
        __attribute__((device)) int one() { return 1; }
        template <int N, bool Small = N < 4> struct Size { static constexpr int value = 2; };
        template <int N> std::enable_if_t<N >= 4, int> host() { return puts(""); }
        template <int N> __device__ typename std::enable_if<N < 4, int>::type three() { return 3; }
        constexpr int base = std::max(4, 5);
        constexpr int ten(base * 2);
        const int five(base);
        typedef char (Bytes)[21];
        __global__ void k(int* out) {
            *out = one() + Size<1>::value + three<1>() + ten + five + sizeof(Bytes);
        }
    """,
    "host names that device code uses for its own": """
        using std::count;
        const size_t length = strlen("abc");
        struct timer { std::chrono::steady_clock::time_point start; };
        struct Image { std::vector<int> all; __host__ __device__ static int at() { return 0; } };
        int width = 3;
        struct Tile { static const int width = 2; };
        constexpr int twice(int x) { return 2 * x; }
        const int n = twice(Tile::width);
        __device__ int sum(int count, int* length) { int timer = count; return timer + *length; }
        __global__ void k(int* out) {
            { int n = 8; *out = sum(30, &n); }
            *out += n;
        }
    """,
}


def result(xp, kernel, **settings):
    out = xp.zeros(1, np.int32)
    kernel[1](out, block_dim=1, **settings)
    return listed(out)[0]


@pytest.mark.parametrize("name", FILES)
def test_a_whole_file_gives_up_its_kernel(xp, name):
    kernel = wb.kernel(FILES[name] + MAIN)
    assert (kernel.name, kernel.source) == ("k", FILES[name] + MAIN)
    assert result(xp, kernel) == 42


@pytest.mark.cpu
@pytest.mark.nvrtc
@pytest.mark.parametrize("name", FILES)
def test_nvrtc_takes_a_whole_file(name):
    wb.set_device("cpu")
    assert ".entry" in wb.kernel(FILES[name] + MAIN).ptx()


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("cuda/std/limits cuda/std/type_traits", "*o = cuda::std::numeric_limits<int>::max();"),
        ("cub/cub.cuh", "*o = cub::BlockReduce<int, 32>().Sum(*o);"),
        ("cooperative_groups.h", "cooperative_groups::this_thread_block().sync();"),
    ],
)
def test_the_toolkits_headers_work_beside_ours(headers, body):
    from workbench.devices.cuda.compiling import nvrtc

    names = ["cstdint", "algorithm", "limits", "iostream", *headers.split()]
    source = "".join(f"#include <{name}>\n" for name in names)
    source += f"__global__ void k(int* o) {{ {body} *o = std::min(*o, 1); }}" + MAIN
    assert nvrtc.kernel_symbols(CudaCppProgram(source, "k.cu"), "sm_90")


def test_headers_lose_their_host_code_and_are_saved_whole(xp, tmp_path):
    (tmp_path / "table.inc").write_text("1, 2, BASE")
    (tmp_path / "own.h").write_text(
        "#pragma once\n#include <vector>\nconst int BASE = 30;\nstruct Twelve { int n = 12; };\n"
        "inline void check(cudaError_t e) { throw e; }\n"
    )
    (tmp_path / "k.cu").write_text(
        '#include "own.h"\n#include "absent.h"\n'
        'constexpr int table[] = {\n#include "table.inc"\n};\n'
        "template <class T> __global__ void k(int* out) { *out = table[2] + T().n; }" + MAIN
    )
    out = xp.zeros(1, np.int32)
    kernel = wb.kernel(tmp_path / "k.cu", "k<Twelve>")
    wb.save(wb.launch(kernel, 1, [out], record_cmd=True), tmp_path / "k.wb")
    (tmp_path / "own.h").unlink()
    loaded = wb.load(tmp_path / "k.wb").kernel
    assert loaded.source == kernel.source
    assert result(xp, loaded) == 42


def test_the_cell_magic_takes_a_whole_file(xp):
    kernels, _ = register_cell("", FILES["course"] + MAIN)
    assert result(xp, kernels["k"]) == 42


def test_a_config_may_name_what_no_kernel_does_but_host_code_uses_no_config(xp):
    source = """
        #define RUNS 10
        #define STEP 1
        const int Answer = 40 + STEP;
        __global__ void k(int* out) { *out = VALUE; }
        void bench() { for (int i = 0; i < RUNS; ++i) k<<<1, 1>>>(0); }
    """
    kernel = wb.kernel(source)
    assert result(xp, kernel, config=wb.Config({"VALUE": "Answer", "STEP": 2})) == 42
    with pytest.warns(errors.NoEffectWarning, match="RUNS"):
        result(xp, kernel, config=wb.Config({"VALUE": 1, "RUNS": 2}))


def test_an_execution_space_may_come_from_outside(xp):
    source = """
        template <class T> struct Box { T n; };
        template <class T> Box(T) -> Box<T>;
        SPACE int two = 2;
        SPACE int forty() { return 40; }
        kernel k(int* out) { *out = Box{forty()}.n + two; }
    """
    kernel = wb.kernel(
        source + MAIN, "k", defines={"kernel": "__global__ void", "SPACE": "__device__"}
    )
    assert result(xp, kernel) == 42
    source = source.replace("kernel", "__global__ void")
    assert "SPACE int two" in CudaCppProgram(source + MAIN, "k.cu").device_code.source


MISTAKES = [
    ("", "*out = 1 +;", "at line 3"),
    ("", "if (*out) } *out = 1;", "at line 3"),
    ("", "*out = (1;", "at line 3"),
    ("int twice(int x) { return 2 * x; }", "*out = twice(1);", "'twice' at line 1.*host function"),
    ("int SIZE = 4;", "*out = SIZE;", "'SIZE' at line 1.*host variable"),
    ("struct A { int f() { return 1; } };", "*out = A().f();", "'f' at line 1.*host function"),
    ("struct A { int n; A() : n(7) {} };", "A a; *out = a.n;", "constructor of 'A'.*host code"),
    ("struct A { int n; A(int m) : n(-m) {} };", "*out = A{1}.n;", "constructor of 'A'"),
    ('#include "sizes.h"', "*out = SIZE;", '"sizes.h", at line 1 of kernel.cu, was not found'),
    ("#include <vector>", "std::vector<int> v;", "<vector>, at line 1.*was left out"),
    ("", "*out = CUDART_PI_F;", "Add: #include <math_constants.h>$"),
    ("", "*out = sizeof(__nv_fp8_e4m3);", "Add: #include <cuda_fp8.h>$"),
    ("__device__ int unused() { return 1 +; }", "", "at line 1"),
    ("const int W = 3; static_assert(W % 2 == 0);", "", "at line 1"),
]


def mistaken(head, body):
    return f"{head}\n__global__ void k(int* out) {{\n{body}\n}}{MAIN}"


@pytest.mark.parametrize(("head", "body", "message"), MISTAKES)
def test_mistakes_are_explained(device, head, body, message):
    with pytest.raises(errors.CompileError, match=message):
        wb.kernel(mistaken(head, body))


@pytest.mark.nvrtc
@pytest.mark.parametrize(("head", "body", "message"), MISTAKES)
def test_nvrtcs_errors_are_explained(head, body, message):
    from workbench.devices.cuda.compiling import nvrtc

    with pytest.raises(errors.CompileError, match=message):
        nvrtc.kernel_symbols(CudaCppProgram(mistaken(head, body), "kernel.cu"), "sm_90")


@pytest.mark.cpu
def test_a_library_that_the_cpu_device_lacks_matters_only_if_it_is_used():
    wb.set_device("cpu")
    head = "#include <cute/tensor.hpp>\nusing namespace cute;\n"
    wb.kernel(head + SAXPY)
    with pytest.raises(errors.CompileError, match=r"(?s)line 3.*<cute/tensor.hpp>.*not found"):
        wb.kernel(head + "__global__ void k() { cute::make_shape(2, 2); }")


def test_a_template_suggests_the_instances_that_are_launched(device):
    source = """
        template <int N, class T> __global__ void sum(T* x) {}
        int main() { sum<256, float><<<1, 256>>>(0); sum<64, Pair<int>><<<1, 64>>>(0); }
    """
    with pytest.raises(
        errors.ArgumentValueError, match="'sum<256, float>' or 'sum<64, Pair<int>>'"
    ):
        wb.kernel(source)


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("template <int ROWS, int COLS> @", "k", "instance: 'k<ROWS, COLS>'"),
        ("template <template <class> class Op, class, int N = (2 > 1)> @", "k", r"'k<Op, \.\.\.>'"),
        ("namespace ops { @ }", "k", "full name: 'ops::k'"),
        ("@ __global__ void k(float* x) {}", "k", "is overloaded"),
        ("#ifdef FAST\n@\n#endif", "k", "an #if leaves it out"),
    ],
)
def test_a_name_that_is_not_one_kernel_is_told_why(device, source, name, message):
    with pytest.raises(errors.ArgumentValueError, match=message):
        wb.kernel(source.replace("@", "__global__ void k(int* x) {}"), name)


PASTED = """
    constexpr float LOWEST = -INFINITY;
    __device__ float start = -INFINITY;
    #define M_PI 3
    __global__ void k(float* out) {
        const float M_E = 2;
        uint32_t most = INT_MAX;
        float all[] = {LOWEST, start, HUGE_VALF, FLT_MAX, NAN, M_PI, M_E, float(most), EXTRA};
        for (int i = 0; i < 9; ++i) out[i] = all[i];
    }
"""


def test_standard_constants_need_no_include_and_yield_to_the_sources_own(xp):
    out, limits = xp.zeros(9, np.float32), np.finfo(np.float32)
    wb.kernel(PASTED)[1](out, block_dim=1, EXTRA="FLT_EPSILON")
    right = [-np.inf, -np.inf, np.inf, limits.max, np.nan, 3, 2, 2**31, limits.eps]
    np.testing.assert_array_equal(wb.to_numpy(out), right)


@pytest.mark.nvrtc
def test_nvrtc_has_the_standard_constants_too():
    from workbench.devices.cuda.compiling import nvrtc

    program = CudaCppProgram(PASTED, "k.cu", defines=(("EXTRA", "DBL_MIN"),))
    assert nvrtc.kernel_symbols(program, "sm_75") == ["_Z1kPf"]
    # An export has none of our headers to include.
    exported = standalone._flattened([program], with_standard_headers=True)
    assert "#include" not in exported
    assert nvrtc.kernel_symbols(Program(exported, "k.cu", defines=program.defines), "sm_75")


SIBLINGS = """
    struct Generator { cudaUnheardOf_t state; __device__ int next() { return 4; } };
    __device__ int draw() { return Generator().next(); }
    __global__ void random(int* out) { *out = draw(); }
    __global__ void odd(int* out) { *out = __unheard_of(*out); }
    struct Two { int n = 2; };
    __device__ int operator*(Two a, int b) { return a.n * b; }
    template <class T> __device__ int half(T) { return 0; }
    template <> __device__ int half(int) { return 21; }
    __global__ void k(int* out) { *out = Two() * half(0); }
"""


@pytest.mark.cpu
@pytest.mark.parametrize("main", ["", MAIN])
def test_what_the_cpu_device_lacks_stops_only_the_kernels_that_use_it(main):
    wb.set_device("cpu")
    assert result(np, wb.kernel(SIBLINGS + main, "k")) == 42
    with pytest.raises(errors.CompileError, match=r"(?s)at line 2.*CPU device does not cover"):
        wb.kernel(SIBLINGS + main, "random")
    with pytest.raises(errors.CompileError, match=r"(?s)at line 5.*CPU device does not cover"):
        wb.kernel(SIBLINGS + main, "odd")


@pytest.mark.cpu
def test_other_errors_stay_true_beside_a_kernel_that_the_cpu_device_lacks():
    wb.set_device("cpu")
    with pytest.raises(errors.CompileError, match="may still run. Give its name"):
        wb.kernel(SIBLINGS)
    with pytest.raises(errors.UnknownNameError, match="no kernel named 'od'.*odd"):
        wb.kernel(SIBLINGS, "od")


@pytest.mark.parametrize("body", ["*out = 1 +;", "cuont = *out;"])
def test_a_mistake_in_another_kernel_is_an_error_on_each_device(device, body):
    with pytest.raises(errors.CompileError, match="at line 1"):
        wb.kernel(f"__global__ void other(int* out) {{ {body} }}\n{SAXPY}", "saxpy")


def test_device_code_is_left_alone():
    plain = "int helper() { return 1; }\n__global__ void k(int* x) { *x = helper(); }"
    assert CudaCppProgram(plain, "k.cu", options=("-default-device",)).device_code.source == plain
    for path in [*ROOT.glob("benchmarks/*.cu"), *ROOT.glob("workbench/**/*.cu*")]:
        source = "\n".join(line for line in path.read_text().split("\n") if "#include" not in line)
        assert CudaCppProgram(source, "k.cu").device_code.source == source


DEVICE_PIECES = [
    "__device__ int f@(int x) { return x < 1'0 ? '{' : '\\''; }",
    'template <class T, int N = (1 > 0)>\n__global__ void k@(T* x) { printf("}\\"/*"); }',
    "__constant__ float table@[2] = {1, 2};",
    "struct S@ { int x; __device__ S@() : x{1} {} };",
    "#define M@(x) { \\\n x",
]
HOST_PIECES = [
    'void h@() { auto s = R"(\n#if }")"; k<<<1, 1>>>(); /* } */ }',
    "std::map<int, std::vector<int>> v@ = {{1, {2}}};",
    "class C@ : public B<int> { C@() : a{1}, b(2) {} int operator()(int) const; };",
    "template <class T> auto t@(T x) -> decltype(x < 1) { return x; }",
    "static double d@(int, char**);",
    "TEST(suite, case@) { [] __device__ () {}; }",
    "template <int N> std::enable_if_t<N < 4, int> e@() { return 1; }",
]
SCOPES = [("", ""), ("namespace n {", "}"), ('extern "C" {', "}"), ("#ifdef X", "#endif")]


@pytest.mark.parametrize("seed", range(20))
def test_any_mix_keeps_its_device_code_in_place_and_loses_the_rest(seed):
    rng, pairs = random.Random(seed), [("int main() {}", " " * 13)]
    for number in range(30):
        piece = rng.choice(DEVICE_PIECES + HOST_PIECES)
        text = piece.replace("@", str(number))
        blank = "\n".join(" " * len(line) for line in text.split("\n"))
        opening, closing = rng.choice(SCOPES)
        pairs += [(opening,) * 2, (text, blank if piece in HOST_PIECES else text), (closing,) * 2]
    source, expected = map("\n".join, zip(*pairs, strict=True))
    assert CudaCppProgram(source, "k.cu").device_code.source == expected
    for _ in range(20):
        start = rng.randrange(len(source))
        damaged = source[:start] + source[start + rng.randrange(200) :]
        assert CudaCppProgram(damaged, "k.cu").text.endswith("\n")
        assert CudaCppProgram(damaged, "k.cu").device_code.source.count("\n") == damaged.count("\n")


@pytest.mark.parametrize(
    "piece",
    [
        *("/* ", 'R"a(', "{", "}", "(", "a<", "struct a {", "namespace ", "#if A\n", "int f();"),
        *("A(", "#define A(x) A(x) A(x);\nA(1)\n", "operator ", "'", "#elif 1\n", "int a, "),
        *(
            "#define A(x) {x;\nA(",
            "a<b>c<",
            "#if A\n{\n#else\n",
            "struct a { a b; std::string c; };",
        ),
    ],
)
def test_time_is_linear_and_spent_once(piece):
    started = time.process_time()
    program = CudaCppProgram("int main() {}\n" + piece * 20_000, "k.cu")
    for value in range(100):
        assert replace(program, defines=(("N", str(value)),)).device_code is program.device_code
    assert time.process_time() - started < 10
