"""A program's kernels are compiled from its file as it is, with the host code in it."""

from dataclasses import replace

import pytest

import workbench as wb
from workbench.devices.compiling.installed_toolkits import find_nvcc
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
    (folder / "vector").write_bytes(b"\x7fELF\0")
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


def kernel_for_nvcc(options):
    source = "__global__ void k(float* x) { *x = expf(*x); }\n__global__ void k() {}"
    return replace(program_of(Sources.of(source, options), 0, "_Z1kPf"), entry="k")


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
