"""SASS and its lines, which need no GPU."""

import pickle

import numpy as np
import pytest

import workbench as wb

pytestmark = [pytest.mark.nvrtc, pytest.mark.cpu]
SOURCE = """#include <cuda_fp16.h>
__device__ float square(float x) {
    return x * __half2float(__float2half(x));
}
__global__ void other(float* x) { *x = 1; }
__global__ void k(float* x, int n) {
    const float v = square(x[threadIdx.x * n]);
    x[threadIdx.x] = sqrt((double)v) / n;
}"""


def disassembly_of(cmd, arch="sm_90"):
    state = cmd.state
    return state.definition.disassembled(state.definition.machine_code(arch, state.settled, False))


@pytest.fixture(autouse=True)
def on_the_cpu():
    wb.set_device("cpu")


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_each_instruction_has_its_line_through_inlined_and_called_functions(arch):
    cmd = wb.kernel(SOURCE, "k")[1](np.ones(32, "f4"), 1, block_dim=32, record_cmd=True)
    code, instructions = disassembly_of(cmd, arch)
    lines = {
        kind: {each.lines for each in instructions if each.kind == kind}
        for kind in ("float64", "global memory")
    }
    assert lines == {"float64": {(8,)}, "global memory": {(7,), (8,)}}
    assert (code.exact, (3, 7) in {each.lines for each in instructions}) == (True, True)
    assert instructions[-1].opcode != "NOP"
    stages = cmd.ir(arch)
    assert "// line 3: return x * __half2float" in stages["sass"]
    assert ("sass" in stages, list(pickle.loads(pickle.dumps(stages)))) == (True, ["ptx"])


@pytest.mark.triton
def test_tritons_own_functions_belong_to_the_line_that_calls_them():
    from triton_kernels import square_product

    a = np.ones((128, 128), "f2")
    cmd = wb.kernel(square_product)[1](a, a, a, N=128, record_cmd=True)
    texts, instructions = cmd.kernel.source.split("\n"), disassembly_of(cmd).instructions

    def sources(kind):
        return {texts[each.line - 1] for each in instructions if each.kind == kind}

    assert any("tl.dot" in each for each in sources("tensor"))
    assert any("tl.max" in each for each in sources("warp exchange"))
    assert cmd.state.build.uses_tensor_cores


@pytest.mark.warp
def test_a_warp_kernel_has_its_python_lines():
    import warp as wp

    @wp.kernel
    def gather(x: wp.array(dtype=float)):
        i = wp.tid()
        x[i] = x[2 * i] * 3.0

    cmd = wb.launch(wb.kernel(gather), 4, [np.ones(8, "f4")], record_cmd=True)
    code, instructions = disassembly_of(cmd)
    texts = code.source.split("\n")
    loads = {texts[each.line - 1].strip() for each in instructions if each.opcode == "LDG"}
    assert (loads, code.exact) == ({"x[i] = x[2 * i] * 3.0"}, True)
