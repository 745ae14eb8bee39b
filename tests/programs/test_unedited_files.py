"""A program's kernels are compiled from its file as it is, with the host code in it."""

import os
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.devices.compiling.built_kernel import BuiltKernel
from workbench.devices.compiling.headers import MAX_FILE_BYTES
from workbench.devices.compiling.installed_toolkits import find_nvcc
from workbench.errors import CompileError
from workbench.programs.kernel_definitions import program_of
from workbench.programs.sources import Sources

needs_nvcc = pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
RESULTS = [14, 15, 3, 42, 80, 7]


def replayed(run):
    for each in run.launches:
        each.launch()
    return [wb.to_numpy(each.args["out"])[0] for each in run.launches]


def test_overloads_lambdas_and_what_kernels_learn_from_host_code(device, samples, tmp_path):
    run = wb.run(samples / "entangled.cu", options="--extended-lambda -DSTEP=3")
    assert (run.stdout.split(), run.warnings) == (list(map(str, RESULTS)), ())
    assert replayed(run) == RESULTS
    assert [wb.check(each).findings for each in run.launches] == [()] * len(RESULTS)
    wb.save(run, tmp_path / "run.wbr")
    for name in {device.name, "cpu"}:
        assert replayed(wb.load(tmp_path / "run.wbr", device=name)) == RESULTS


def test_a_files_own_define_wins_over_an_option_and_a_config_over_both(device, tmp_path):
    (folder := tmp_path / "homework 1, `final`").mkdir()
    (folder / "steps.h").write_text("#undef STEP\n#define STEP 2\n")
    # It is the executable of some other program.
    (folder / "vector").write_bytes(b"\x7fELF")
    os.truncate(folder / "vector", MAX_FILE_BYTES + 1)
    (folder / "main.cu").write_text(
        """#include <cstdio>
        #include <vector>
        #include "steps.h"
        __global__ void k(int* out) { *out = STEP; }
        int main() {
            int* out;
            cudaMallocManaged(&out, 4);
            k<<<1, 1>>>(out);
            cudaDeviceSynchronize();
            printf("%d", *out);
        }"""
    )
    run = wb.run(folder / "main.cu", options="-DSTEP=3")
    assert (run.stdout, replayed(run)) == ("2", [2])
    run.launches[0].set_config(wb.Config({"STEP": 4}))
    assert replayed(run) == [4]


LAMBDAS = """#define EXTRA 0
#define VALUE 2
template <class F> __global__ void k(int* out, F f) { *out = f(); }
static void launch(int* out) {
#if EXTRA
    k<<<1, 1>>>(out, [] __device__ { return 1; });
#endif
    k<<<1, 1>>>(out, [] __device__ { return VALUE * (SHIFT); });
}
int main() {
    int* out;
    cudaMalloc(&out, 4);
    launch(out);
}"""


def test_a_config_may_change_a_lambda_but_not_which_one_runs(device):
    run = wb.run(LAMBDAS, options=["--extended-lambda", "-DSHIFT=1<<2"])
    (launch,) = run.launches
    launch.set_config(wb.Config({"VALUE": 3}))
    assert replayed(run) == [12]
    with pytest.raises(CompileError, match="No #if may change which lambdas"):
        launch.set_config(wb.Config({"EXTRA": 1}))


@pytest.mark.cpu
def test_a_lambda_that_only_the_host_sees_does_not_shift_the_others():
    source = LAMBDAS.replace("#if EXTRA", "#ifndef __CUDA_ARCH__").replace(
        "k<<<1, 1>>>(out, [] __device__ { return 1; });", "[] {}();"
    )
    with pytest.raises(CompileError, match="No #if may change which lambdas"):
        wb.run(source, options="-DSHIFT=1", device="cpu")


@pytest.mark.cpu
def test_overloads_do_not_share_a_sweep(samples):
    first, second, *_ = wb.run(samples / "entangled.cu", device="cpu").launches
    assert first.kernel.definition.fingerprint() != second.kernel.definition.fingerprint()


@pytest.mark.cpu
def test_a_fault_inside_the_standard_library_has_the_users_line():
    source = """#include <algorithm>
    __global__ void k(T* x) { *x = std::max(x[0], x[n]); }
    int main() { T* x; cudaMalloc(&x, 4); k<<<1, 1>>>(x); }"""
    run = wb.run(source, options="-O2 -DT=int -Dn=999", device="cpu")
    assert [each.source_lines for each in run.findings] == [[("kernel.cu", 2)]]
    alone = wb.kernel(source, defines={"T": "int", "n": 999})
    x = np.zeros(1, np.int32)
    launch = wb.launch(alone, dim=1, inputs=[x], block_dim=1, record_cmd=True, device="cpu")
    assert [each.lines for each in wb.check(launch).findings] == [(2,)]


def kernel_for_nvcc(options):
    source = "__global__ void k(float* x) { *x = expf(*x); }\n__global__ void k() {}"
    return replace(
        program_of(Sources.of(source, options), 0), entry="k", built=BuiltKernel("_Z1kPf")
    )


@needs_nvcc
@pytest.mark.nvrtc
def test_a_kernel_is_compiled_with_the_programs_math_options():
    from workbench.devices.cuda.compiling.nvrtc import assemble

    exact, fast = (assemble(kernel_for_nvcc(o), "sm_90").ptx for o in ("", "--use_fast_math"))
    assert ("fma" in exact, "fma" in fast) == (True, False)


@needs_nvcc
@pytest.mark.parametrize("option", ["-DX=`touch {}`", "-Xcompiler=-wrapper,touch,{}", "-ccbin={}"])
def test_a_saved_option_runs_no_command(option, tmp_path):
    from workbench.devices.cuda.compiling.whole_source import build

    assert build(kernel_for_nvcc(""), [option.format(tmp_path / "ran")]) == ""
    assert not (tmp_path / "ran").exists()
