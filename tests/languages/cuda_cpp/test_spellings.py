"""Host code is told from device code however it is spelt, and a doubtful case is an error."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sources import listed

import workbench as wb
from workbench import errors
from workbench.devices.compiling.installed_toolkits import find_nvcc
from workbench.languages.cuda_cpp.program import CudaCppProgram

HEADERS = (
    "iostream vector string map list complex cstring type_traits chrono filesystem mutex fstream"
)
CASES = {
    name: (declarations, value)
    for name, declarations, value in re.findall(
        r"(?ms)^// Case: (.*?)\n(.*?)^// 42 == (.*?)$",
        Path(__file__).with_name("spellings.cu").read_text(),
    )
}


def whole_file(declarations, value):
    includes = "".join(f"#include <{name}>\n" for name in HEADERS.split())
    kernel = f"__global__ void k(int* out) {{ *out = {value}; }}"
    return f"{includes}{declarations}\n{kernel}\nint main() {{ k<<<1, 1>>>(nullptr); }}\n"


def compile_with_nvrtc(source):
    from workbench.devices.cuda.compiling import nvrtc

    return nvrtc.assemble(CudaCppProgram(source, "kernel.cu", "k"), "sm_90")


@pytest.mark.parametrize("name", CASES)
def test_a_valid_spelling_gives_its_kernel(xp, name):
    out = xp.zeros(1, np.int32)
    wb.kernel(whole_file(*CASES[name]), "k")[1](out, block_dim=1)
    assert listed(out) == [42]


@pytest.mark.nvrtc
@pytest.mark.parametrize("name", CASES)
def test_nvrtc_takes_a_valid_spelling(name):
    assert ".entry" in compile_with_nvrtc(whole_file(*CASES[name])).ptx


# To leave out the declaration that needs a host type would let another take its place.
HAS_LABEL = """
template <class, class = void> constexpr bool has = false;
template <class T> constexpr bool has<T, std::void_t<decltype(std::declval<T&>().label())>> = true;
"""
# Each has its declarations, a value that is 1, and what NVRTC says of it.
REFUSED = [
    (HAS_LABEL + 'struct A { std::string label() { return ""; } };', "has<A>", "tests what label"),
    (HAS_LABEL + "struct A { std::string s; int label(); };", "has<A>", "tests what A has"),
    (
        "struct A { int n; }; namespace in { struct A { std::string s; int n; };\n"
        "__device__ int size(A* a) { return sizeof(*a) + sizeof(a->n); } }",
        "in::size(nullptr) > 24",
        r"'A' at line \d+ of kernel.cu needs std::string",
    ),
    (
        "using V = int; struct A { using V = std::vector<int>; V v; };",
        "sizeof(A) == 24",
        "incomplete type",
    ),
    (
        "template <class T> struct Of { static const int n = 2; };\n"
        "template <> struct Of<int> { std::string s; static const int n = 1; };",
        "Of<int>::n",
        "string",
    ),
    (
        "struct A { static constexpr int n = 1; };\n"
        "struct B : A { static constexpr int n = sizeof(std::string); };",
        "B::n >= 24",
        "string",
    ),
    (
        "template <class T> constexpr int f() { return 1; }\n"
        "template <> constexpr int f<int>() { return sizeof(std::string); }",
        "f<int>() >= 24",
        "string",
    ),
    (
        "struct A { union { std::string* s; char c; }; int n; };",
        "sizeof(A) == 16",
        "needs std::string",
    ),
    (
        "using Name = std::string; struct A { Name name; };",
        "sizeof(A) >= 24",
        r"'A' at line \d+ of kernel.cu needs Name, which only host code can use",
    ),
]


@pytest.fixture
def _host_compiler(device):
    if not (sys.platform == "linux" and (device.emulated or find_nvcc())):
        pytest.skip("needs a compiler for host code")


@pytest.mark.usefixtures("_host_compiler")
@pytest.mark.parametrize(("declarations", "value"), [each[:2] for each in REFUSED])
def test_device_code_that_needs_a_host_type_is_compiled_unedited(xp, declarations, value):
    out = xp.zeros(1, np.int32)
    wb.kernel(whole_file(declarations, value))[1](out, block_dim=1)
    assert listed(out) == [1]


@pytest.mark.usefixtures("_host_compiler")
def test_an_unedited_template_is_tuned_and_saved_but_not_exported(xp, tmp_path):
    source = """#include <array>
    #ifndef STEP
    #define STEP 1
    #endif
    template <int N> __global__ void k(int* out) {
        static_assert(STEP < 3, "too long a step");
        std::array<int, N> each{};
        each[N - 1] = 42;
        *out = each.back();
    }
    int main() {}"""
    out = xp.zeros(1, np.int32)
    launch = wb.launch(wb.kernel(source, "k<2>"), dim=1, inputs=[out], block_dim=1, record_cmd=True)
    sweep = wb.tune(launch, wb.Space(STEP=[1, 2, 3]))
    assert ["too long a step" in each.reason for each in sweep.trials].count(True) == 1
    with pytest.raises(errors.WorkbenchError, match="only together with its file's host code"):
        wb.save(sweep, tmp_path / "k.py")
    wb.save(launch, tmp_path / "k.wbl")
    (loaded := wb.load(tmp_path / "k.wbl")).launch()
    assert listed(loaded.args["out"]) == [42]


@pytest.mark.nvrtc
@pytest.mark.parametrize(("declarations", "value", "message"), REFUSED)
def test_nvrtc_refuses_it(declarations, value, message):
    with pytest.raises(errors.CompileError, match=message):
        compile_with_nvrtc(whole_file(declarations, value))


def test_a_macro_keeps_the_text_that_any_of_its_calls_needs():
    macro = "#define DEFINE(space, n) const int c_##n = 1; space int n() { return 1; }\n"
    source = whole_file(macro + "DEFINE(__device__, a) DEFINE(static, b)", "a() + c_b")
    assert macro in CudaCppProgram(source, "k.cu").device_code.source


def test_host_code_is_blanked_in_a_macro_of_another_file(xp, tmp_path):
    (tmp_path / "box.h").write_text(
        "#define BOX(n) struct n { int x; void show() { std::cout << x; } };\n"
    )
    (tmp_path / "k.cu").write_text(whole_file('#include "box.h"\nBOX(A)', "A{42}.x"))
    out = xp.zeros(1, np.int32)
    wb.kernel(tmp_path / "k.cu")[1](out, block_dim=1)
    assert listed(out) == [42]


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    ("opening", "scope"),
    [("", "cuda::std::"), ("using namespace cuda::std;", ""), ("using cuda::std::array;", "")],
)
def test_a_device_library_may_have_the_name_of_a_host_type(opening, scope):
    declarations = f"#include <cuda/std/array>\n{opening} struct P {{ {scope}array<int, 1> a; }};"
    assert ".entry" in compile_with_nvrtc(whole_file(declarations, "P{{42}}.a[0]")).ptx
