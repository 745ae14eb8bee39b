"""Registering kernels, and the signatures that the compilers report."""

import numpy as np
import pytest
from sources import ROOT, SAXPY, listed

import workbench as wb
from workbench import errors
from workbench.devices.compiling.logs import LONGEST_REPORT, shortened

pytestmark = pytest.mark.usefixtures("device")


def layout(kernel):
    return [(p.name, p.type.name, p.offset, p.size) for p in kernel.signature]


def test_signature_has_names_types_offsets_and_sizes(saxpy):
    assert layout(saxpy) == [
        ("a", "float", 0, 4),
        ("x", "const float*", 8, 8),
        ("y", "float*", 16, 8),
        ("n", "int", 24, 4),
    ]
    assert [saxpy.signature[i].type.const for i in (1, 2)] == [True, False]
    assert wb.registry["saxpy"] is saxpy


def test_signature_sees_through_typedefs_macros_and_conditionals(device):
    kernel = wb.kernel("""
        #include <cuda_fp16.h>
        #include <stdint.h>
        typedef const double reading;
        struct __align__(32) Wide { char c; };
        #define PARAMETERS(T) T* __restrict__ p, uint16_t u
        #if 0
        __global__ void ghost(int wrong) {}
        #endif
        __global__ void real(bool b, PARAMETERS(reading), __half h, float4 v, Wide w, long long) {}
    """)
    assert kernel.name == "real"
    # Alignment past 16 bytes counts from a start that differs between architectures.
    wide = 48 if device.arch == "sm_90" else kernel.signature[5].offset
    assert layout(kernel) == [
        ("b", "bool", 0, 1),
        ("p", "reading*", 8, 8),
        ("u", "uint16_t", 16, 2),
        ("h", "__half", 18, 2),
        ("v", "float4", 32, 16),
        ("w", "Wide", wide, 32),
        ("arg6", "long long", wide + 32, 8),
    ]
    assert kernel.signature[1].type.const


TEMPLATE = """
namespace lib {
template <class T, int N> __global__ void times(T* x) { x[threadIdx.x] *= N; }
}
"""


def test_template_instance(xp):
    x = xp.ones(2, np.int16)
    wb.kernel(TEMPLATE, "lib::times<short, 3>")[1](x, block_dim=2)
    assert listed(x) == [3, 3]


def test_config_fills_template_arguments_named_in_the_name(xp):
    kernel, x = wb.kernel(TEMPLATE, "lib::times<int, N>"), xp.ones(1, np.int32)
    kernel[1](x, block_dim=1, N=3)
    kernel[1](x, block_dim=1, N=5)
    assert listed(x) == [15]


def test_a_template_needs_an_instance():
    with pytest.raises(errors.ArgumentValueError, match="name an instance"):
        wb.kernel("template <class T> __global__ void k(T* x) {}")


def test_parameter_pack_and_no_parameters(xp):
    source = "template <class... T> __global__ void add(int* o, T... v) { *o = (v + ...); }"
    out = xp.zeros(1, np.int32)
    wb.kernel(source, "add<int, short>")[1](out, 3, 4, block_dim=1)
    assert listed(out) == [7]
    empty = wb.launch(wb.kernel("static __global__ void nothing() {}"), dim=1, record_cmd=True)
    empty.launch()
    assert bytes(empty.packet) == b""


def test_name_is_needed_with_two_kernels_and_must_exist():
    two = SAXPY + 'extern "C" __global__ void other() {}'
    with pytest.raises(errors.ArgumentValueError, match="2 kernels: other, saxpy"):
        wb.kernel(two)
    with pytest.raises(errors.UnknownNameError, match="Did you mean 'saxpy'"):
        wb.kernel(two, "saxpi")
    with pytest.raises(errors.ArgumentValueError, match="no kernel"):
        wb.kernel("__device__ int f() { return 1; }")
    assert wb.kernel(two, "other").name == "other"


def test_a_device_function_is_not_a_kernel():
    with pytest.raises(wb.WorkbenchError, match="__global__|no kernel named"):
        wb.kernel(SAXPY + "__device__ int helper() { return 1; }", "helper")


def test_source_that_needs_macros_waits_for_a_config(xp):
    sgemm = wb.kernel(ROOT / "workbench" / "teaching" / "kernels" / "sgemm.cu")
    assert sgemm.name == "sgemm"
    a = np.random.default_rng(0).random((32, 32), np.float32)
    c = xp.zeros((32, 32), np.float32)
    inputs = [xp.asarray(a), xp.asarray(a), c, 32]
    with pytest.raises(errors.CompileError, match="If BY is a macro"):
        wb.launch(sgemm, grid=1, inputs=inputs)
    wb.launch(
        sgemm,
        grid=lambda m: (m["n"] // (m["BX"] * m["TN"]), m["n"] // (m["BY"] * m["TM"])),
        block_dim=lambda m: (m["BX"], m["BY"]),
        inputs=inputs,
        config=wb.Config({"BX": 8, "BY": 4, "TM": 2, "TN": 2, "BK": 8}),
    )
    np.testing.assert_allclose(wb.to_numpy(c), a @ a, rtol=1e-5)
    assert [p.name for p in sgemm.signature] == ["A", "B", "C", "n"]


def test_a_lower_case_macro_waits_too_but_says_so(xp):
    with pytest.warns(wb.WorkbenchWarning, match="block_size_x"):
        kernel = wb.kernel("__global__ void k(int* x) { *x = block_size_x; }")
    x = xp.zeros(1, np.int32)
    kernel[1](x, block_size_x=7)
    assert listed(x) == [7]


@pytest.mark.parametrize("mistake", ["x[0] = 1 +;", "x[threadidx.x] = 1;", "missing(x);"])
def test_compile_error_quotes_the_users_line_and_keeps_the_registry(saxpy, mistake):
    source = f"\ufeff// 核函数\r\n__global__ void saxpy(float* x) {{\r\n  {mistake}\r\n}}"
    with pytest.raises(errors.CompileError, match="at line 3") as caught:
        wb.kernel(source, defines={"A": 1, "B": 2})
    assert mistake in str(caught.value)
    assert wb.registry["saxpy"] is saxpy


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(tmp_path, xp, encoding, newline):
    path = tmp_path / "моё ядро" / "ядро (1).cu"
    path.parent.mkdir()
    (path.parent / "seven.h").write_bytes(b"\xef\xbb\xbf#define SEVEN 7\r\n")
    text = (
        '// привет\n#include "seven.h"\n__global__ void\u00a0k(int* x) {\n*x = SEVEN + __LINE__; }'
    )
    if encoding == "cp1251":
        text = text.replace("\u00a0", " ")
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    x = xp.zeros(1, np.int32)
    wb.kernel(str(path))[1](x, block_dim=1)
    assert listed(x) == [11]


def test_bad_sources_are_named(tmp_path):
    with pytest.raises(errors.FileAccessError, match="absent.cu"):
        wb.kernel(tmp_path / "absent.cu")
    with pytest.raises(errors.ArgumentTypeError, match="CUDA C\\+\\+ text"):
        wb.kernel(42)
    with pytest.raises(errors.ArgumentValueError, match="NUL"):
        wb.kernel(SAXPY + "\0")
    with pytest.raises(errors.ArgumentValueError, match="one line"):
        wb.kernel(SAXPY, defines={"A": "1\n#error"})


def test_defines_and_options(tmp_path, xp):
    (tmp_path / "extra.h").write_text("#define C 100\n")
    source = "#include <extra.h>\n__global__ void k(T* x) { *x = A + B + C; }"
    options = ["-DA=1", "-I", str(tmp_path), "--std=c++20"]
    x = xp.zeros(1, np.int64)
    wb.kernel(source, defines={"T": "long long", "B": 10}, options=options)[1](x, block_dim=1)
    assert listed(x) == [111]


def test_given_macros_win_over_the_sources_own(tmp_path, xp):
    (tmp_path / "own.h").write_text("#define B 20\n")
    (tmp_path / "k.cu").write_text(
        '#include "own.h"\n#define A 1\n#define AB 300\n'
        "__global__ void k(uint* x) { *x = A + B + AB; }"
    )
    x = xp.zeros(1, np.uint32)
    for defines, settings, total in (
        ({}, {}, 321),
        ({"A": 2}, {}, 322),
        ({}, {"A": 3, "B": 40}, 343),
    ):
        wb.kernel(tmp_path / "k.cu", defines=defines)[1](x, **settings)
        assert listed(x) == [total]


def test_the_usual_includes_compile(xp):
    names = "cuda_runtime.h cuda.h stdio.h stdint.h cstdint math.h cmath cfloat climits assert.h"
    source = "".join(f"#include <{name}>\n" for name in names.split())
    source += """__global__ void k(float* x) {
        x[0] = std::sqrt(x[0]); x[1] = -INFINITY; x[2] = FLT_MAX; x[3] = (std::int64_t)INT_MIN;
    }"""
    x = xp.full(4, 9, np.float32)
    wb.kernel(source)[1](x, block_dim=1)
    assert listed(x) == [3, -np.inf, np.finfo(np.float32).max, -(2**31)]


def test_registering_again_replaces_the_entry_but_not_earlier_launches(tmp_path, xp):
    header, path = tmp_path / "value.h", tmp_path / "k.cu"
    path.write_text('#include "value.h"\n__global__ void k(int* x) { *x = VALUE * SCALE; }')
    header.write_text("#define VALUE 1")
    x = xp.zeros(1, np.int32)
    old = wb.launch(wb.kernel(path, defines={"SCALE": 1}), 1, [x], record_cmd=True)
    header.write_text("#define VALUE 2")
    new = wb.kernel(path, defines={"SCALE": 1})
    assert wb.registry["k"] is new
    wb.launch("k", 1, [x])
    assert listed(x) == [2]
    old.set_config(wb.Config({"SCALE": 10}))
    old.launch()
    assert listed(x) == [10]


def test_registry_is_a_mapping_with_a_table(saxpy):
    assert "saxpy" in wb.registry
    assert "const float* x" in wb.registry.to_frame().set_index("name").signature["saxpy"]
    del wb.registry["saxpy"]
    with pytest.raises(KeyError, match="No kernel named 'saxpy'"):
        wb.registry["saxpy"]


@pytest.mark.parametrize("undefine", [["-UV"], ["-U", "V"], ["--undefine-macro=V"]])
def test_an_option_undefines_an_earlier_one(xp, undefine):
    source = "#ifndef V\n#define V 1\n#endif\n__global__ void k(int* x) { *x = V; }"
    wb.kernel(source, options=["-DV=2", *undefine])[1](x := xp.zeros(1, "i4"))
    assert wb.to_numpy(x).tolist() == [1]


@pytest.mark.parametrize("error", ["k.cu(9): error #20: no x", "k.cu:9:3: error: no x"])
def test_a_long_report_keeps_its_first_error(error):
    warnings = "a.h(1): warning: 'error' is deprecated\n" * LONGEST_REPORT
    report = shortened(f"{warnings}{error}\n{warnings}")
    assert report.splitlines()[1] == error
    assert len(report) < LONGEST_REPORT + 100


@pytest.mark.cpu
def test_an_error_keeps_the_nearest_built_in_overload_and_the_users_own():
    wb.set_device("cpu")
    source = """__device__ void own(int* p) {}
    __global__ void k(int* count, float* sum) {
        atomicAdd(*count, 1);
        atomicAdd(*sum, 1.0f);
        own(*count);
    }"""
    with pytest.raises(errors.CompileError) as caught:
        wb.kernel(source)
    notes = [line for line in str(caught.value).splitlines() if "note:" in line]
    assert [note.split("conversion from ")[1] for note in notes] == [
        f"'{type_}' to '{type_} *' for 1st argument; remove *" for type_ in ("int", "float", "int")
    ]
    assert ("__WB" in str(caught.value), notes[2].startswith("kernel.cu:1:")) == (False, True)
