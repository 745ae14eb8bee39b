"""What both compilers' code says of a source's variables."""

import io

import pytest
from elftools.elf.elffile import ELFFile

from workbench.devices.compiling.symbols import variable_names
from workbench.languages.cuda_cpp.program import CudaCppProgram

SOURCE = """
struct Pair { float a, b; };
__constant__ float scale[4];
__device__ float input[4], output[4], both[4], passed[4], unused[4];
__device__ Pair copied[2], pasted[2];
__device__ int counter;
__device__ const int fixed[2] = {1, 2};
template <int N> __device__ int each;
static __device__ __noinline__ int next() { static int calls; return calls++; }
__device__ void move(float* to, const float* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void other() { unused[0] = 1; }
__global__ void k(float** out) {
    int t = threadIdx.x;
    move(output, input);
    both[t] *= scale[t] + fixed[t] + next() + each<1>;
    pasted[t] = copied[t];
    atomicAdd(&counter, 1);
    *out = passed + t;
}
"""
EXPECTED = {
    "scale": "r",
    "input": "r",
    "copied": "r",
    "each@ILi1": "r",
    "output": "w",
    "pasted": "w",
    "both": "rw",
    "counter": "rw",
    "passed": "rw",
    "next::calls": "rw",
    "unused": "",
}


def summary(found):
    return {name: "r" * each.read + "w" * each.written for name, each in found.items()}


def test_a_device_tells_what_a_kernel_reads_and_writes(device):
    program = CudaCppProgram(SOURCE, "k.cu", entry="k")
    assert (
        summary(device.executor.load(program, device.compiler.compile(program), None).declarations)
        == EXPECTED
    )


@pytest.mark.nvrtc
@pytest.mark.parametrize(("arch", "options"), [("sm_75", ("-lineinfo",)), ("sm_120", ())])
def test_ptx_tells_the_same_and_a_cubin_can_be_made_to_ask_for_them(arch, options):
    from workbench.devices.cuda.compiling import cubin, nvrtc, ptx

    code = nvrtc.compile_kernel(CudaCppProgram(SOURCE, "k.cu", entry="k", options=options), arch)
    assert summary(ptx.variables(code.ptx, code.symbol)) == EXPECTED | {"fixed": "r"}
    assert code.variables["fixed"] is None
    table = ELFFile(io.BytesIO(cubin.with_undefined(code.cubin, ["both"]))).get_section_by_name(
        ".symtab"
    )
    outside = {each.name for each in table.iter_symbols() if each["st_shndx"] == "SHN_UNDEF"}
    assert outside & EXPECTED.keys() == {"both"}


def test_namesakes_get_names_of_their_own_that_both_compilers_agree_on():
    hidden = "N31_INTERNAL_00000000_8__kernel__n"
    nvrtc = [f"_ZZ{hidden}4nextEPiE1n", f"_ZZ{hidden}4nextEPfE1n", "_ZZ1kE1n", "_ZZ1kE1n_0"]
    clang = ["_ZZL4nextPiE1n", "_ZZL4nextPfE1n", "_ZZ1kE1n", "_ZZ1kE1n_0"]
    names = ["next::n@Pi", "next::n@Pf", "k::n", "k::n@_0"]
    assert [*variable_names(nvrtc).values()] == [*variable_names(clang).values()] == names


@pytest.mark.nvrtc
def test_nvrtc_keeps_a_functions_statics_whole_whatever_is_stored_in_them():
    from workbench.devices.cuda.compiling import nvrtc, ptx

    source = """struct Counter { __device__ int get() { static int kept = 3; return kept; } };
        __global__ void k(int* y) {
            static int last, only_written;
            static __shared__ int tile[2];
            static constexpr int n = 2;
            *y = last + Counter().get() + tile[n - 1]; last = 5; only_written = 1;
        }"""
    code = nvrtc.compile_kernel(CudaCppProgram(source, "k.cu", entry="k"), "sm_90")
    found = {name: each.scalar.size for name, each in ptx.variables(code.ptx, code.symbol).items()}
    assert found == {"k::last": 4, "k::only_written": 4, "Counter::get::kept": 4}
