"""`wb.tune_over`, and what is done with its dispatch."""

import json
import runpy
import shutil
import subprocess
import warnings
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from sources import SAMPLES, listed, run_python

import workbench as wb
from workbench import errors
from workbench.tuning.dispatch import time_table
from workbench.tuning.search import config_source
from workbench.tuning.sweep.driver import Result
from workbench.views.charts import dispatch as charts
from workbench.views.charts.chart import Box

# With ONE_PASS, a row must fit in a block. With PAIRS, its length must be even.
ROWS = """
#include <cstdint>
#include <cuda_fp16.h>
__device__ __half max(__half a, float2 b) { return max(b.x, b.y); }
#ifndef PAIRS
#define PAIRS 0
#endif
#define STEP (PAIRS + 1)
extern "C" __global__ void twice(const float* in, float* out, int rows, int n, float by) {
    const int64_t row = (int64_t)blockIdx.x * n;
    for (int i = STEP * threadIdx.x; i + PAIRS < n; i += STEP * blockDim.x) {
        for (int k = 0; k < STEP; ++k) out[row + i + k] = by * in[row + i + k];
        if (ONE_PASS) return;
        for (volatile int wait = 0; wait < 3 + 9 * !PAIRS; ++wait) {}
    }
}
"""
OVER = {"n": [32, 64, 256]}


def reference(meta):
    return {"out": meta["by"] * meta["in"]}


def recorder(device, **options):
    kernel = wb.kernel(ROWS, defines={"ONE_PASS": 0}, **options)

    def record(n):
        x = device.xp.asarray(np.random.default_rng(n).random((8, n), "f4"))
        return kernel[8](x, device.xp.zeros_like(x), 8, n, 2.0, num_warps=2, record_cmd=True)

    record.kernel = kernel
    return record


def run(launcher, xp, n, rows=8):
    x = xp.arange(rows * n, dtype="f4")
    launcher(x, out := xp.zeros_like(x), rows, n, 2.0)
    return listed(out) == listed(2 * x)


_tuned = {}


@pytest.fixture
def tuned(device):
    if device.name not in _tuned:
        record = recorder(device, reference=reference)
        space = wb.Space(ONE_PASS=[0, 1], PAIRS=[0, 1], where=lambda p: sum(p.values()) < 2)
        _tuned[device.name] = wb.tune_over(record, space, OVER, progress=False), record.kernel
    return _tuned[device.name]


def test_a_config_is_chosen_only_where_it_is_right(tuned):
    dispatch, _ = tuned
    for n in range(32, 257):
        chosen = dispatch.config(n=n)
        assert chosen.num_warps == 2
        assert n <= 64 or not chosen.kwargs["ONE_PASS"], dispatch
        assert n % 2 == 0 or not chosen.kwargs["PAIRS"], dispatch
    assert {each.role for each in dispatch.sizes} == {"tuned", "between", "held out", "edge"}
    assert (len(dispatch.sweeps), dispatch.worst_slowdown >= 1) == (3, True)
    assert not any(trial.compile_time for each in dispatch.sweeps[1:] for trial in each.trials)


def test_beyond_the_rule_the_configs_are_checked_first_or_refused(tuned, tmp_path):
    dispatch, _ = tuned
    assert dispatch.config(n=301) == wb.Config({"ONE_PASS": 0, "PAIRS": 0}, num_warps=2)
    wb.save(dispatch, tmp_path / "d.wbd")
    loaded = wb.load(tmp_path / "d.wbd")
    assert (str(loaded), loaded.exports) == (str(dispatch), dispatch.exports)
    assert loaded.to_frame().equals(dispatch.to_frame())
    assert loaded.config(n=99) == dispatch.config(n=99)
    with pytest.raises(errors.ArgumentValueError, match="No config was checked for n = 301"):
        loaded.config(n=301)
    with pytest.raises(errors.ArgumentTypeError, match=r"The axes are \['n'\]"):
        loaded.config(m=64)
    document = json.loads((tmp_path / "d.wbd").read_text())
    document["rule"][0]["position"] = 9
    (tmp_path / "d.wbd").write_text(json.dumps(document))
    with pytest.raises(errors.FormatError, match="damaged dispatch"):
        wb.load(tmp_path / "d.wbd")


def test_the_sample_of_version_1_opens():
    dispatch = wb.load(SAMPLES / "dispatch-v1.wbd.gz")
    assert (dispatch.config(n=3000).num_warps > 0, dispatch.worst_slowdown >= 1) == (True, True)


def test_autotune_follows_the_rule_and_tunes_only_outside_it(tuned, xp):
    dispatch, kernel = tuned
    ruled = wb.autotune(dispatch, cache=False)(kernel)
    for n in (40, 65, 200, 40, 201):
        assert (run(ruled[8], xp, n), ruled.best_config) == (True, dispatch.config(n=n))
    assert not ruled.sweeps
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* do not agree with the reference")
        assert (run(ruled[8], xp, 299), run(ruled[3], xp, 40, 3)) == (True, True)
    assert len(ruled.sweeps) == 2


def test_with_no_reference_a_short_block_is_still_told_and_nothing_unchecked_runs(device, xp):
    record = recorder(device)
    dispatch = wb.tune_over(record, wb.Space(ONE_PASS=[0, 1]), {"n": [64, 128]}, progress=False)
    assert not any(dispatch.config(n=n).kwargs["ONE_PASS"] for n in range(65, 129))
    ruled = wb.autotune(dispatch)(record.kernel)
    with pytest.raises(errors.ArgumentValueError, match="No config was checked for n = 129"):
        run(ruled[8], xp, 129)
    with pytest.raises(errors.ArgumentValueError, match="not checked with rows = 3"):
        run(ruled[3], xp, 70, rows=3)
    assert run(wb.autotune(dispatch, key=[])(record.kernel)[3], xp, 70, rows=3)


def test_a_function_as_a_key_lets_sizes_share_a_sweep(device, xp):
    kernel = recorder(device).kernel
    key = [lambda meta: (meta["n"] - 1).bit_length()]
    bucketed = wb.autotune(wb.Space(num_warps=[1, 2]), key, cache=False)(kernel)
    assert all(run(bucketed[8], xp, n) for n in (33, 40, 64, 40, 65, 100))
    assert [each[0] for each in bucketed.sweeps] == [6, 7]


USE_THE_MODULE = """
import sys, cupy
sys.modules["workbench"] = None
sys.path.insert(0, sys.argv[1])
from exported import twice
for n in (32, 63, 64, 65, 200, 255):
    x = cupy.arange(8 * n, dtype="f4")
    twice(x, out := cupy.zeros_like(x), 8, n, 3)
    print(bool((out == 3 * x).all()))
"""


def test_the_python_module_runs_by_itself(tuned, device, tmp_path):
    wb.save(tuned[0], tmp_path / "exported.py")
    text = (tmp_path / "exported.py").read_text()
    names = {}
    exec(text.replace("import cupy", ""), names)
    for n in (32, 65, 200):
        macros = dict(names["choose"](n, 8)["code"][1])
        assert int(macros["ONE_PASS"]) == tuned[0].config(n=n).kwargs["ONE_PASS"]
    for size in ((257, 8), (64, 9)):
        with pytest.raises(ValueError, match="twice was not checked for n="):
            names["choose"](*size)
    if not device.emulated:
        done = run_python(USE_THE_MODULE, tmp_path)
        assert done.stdout.split() == ["True"] * 6, done.stderr


USE_THE_HEADER = """
#include <cstdio>
#define STEP 7
#include "exported.h"
int main() {
    float *x, *out;
    cudaMallocManaged(&x, 8 * 300 * 4), cudaMallocManaged(&out, 8 * 300 * 4);
    for (int n : {32, 63, 65, 200, 300}) {
        for (int i = 0; i < 8 * n; ++i) x[i] = i, out[i] = 0;
        int wrong = 0, error = twice(x, out, 8, n, STEP);
        cudaDeviceSynchronize();
        for (int i = 0; i < 8 * n; ++i) wrong += out[i] != 7 * i;
        printf("%d ", error ? -error : wrong);
    }
}
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_the_header_goes_through_nvcc(tuned, device, tmp_path):
    wb.save(tuned[0], tmp_path / "exported.h")
    (tmp_path / "main.cu").write_text(USE_THE_HEADER)
    command = ["nvcc", f"-arch={device.arch}", "main.cu", *["-c"] * device.emulated]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    if not device.emulated:
        done = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True)
        assert done.stdout.split() == ["0", "0", "0", "0", "-1"]


def test_a_plain_sweep_of_a_bounds_kernel_is_exported(device, xp, tmp_path):
    source = """#include <workbench.cuh>
    template <int BY> __global__ void add(wb::bounds<2> b, int* x) {
        for (auto item : wb::items(b)) x[item] += BY * item[0];
    }"""
    kernel, x = wb.kernel(source, name="add<BY>", defines={"BY": 3}), xp.arange(600, dtype="i4")
    sweep = wb.tune(wb.launch(kernel, (20, 30), [x], record_cmd=True), wb.Space(num_warps=[1, 2]))
    for name in ("add.py", "add.cuh"):
        wb.save(sweep, tmp_path / name)
    assert "{20, 30, 1LL * 20 * 30}" in (tmp_path / "add.cuh").read_text()
    text = (tmp_path / "add.py").read_text()
    assert "triton" not in text
    if not device.emulated:
        exec(text, names := {})
        names["add"](x)
        assert listed(x)[-1] == 599 + 3 * 19


def test_a_grid_is_exported_only_once_it_holds_between_the_sizes_that_ran(xp, tmp_path):
    source = "__global__ void bump(float* x, int n) { if (!blockIdx.x) x[threadIdx.x] += n; }"
    kernel = wb.kernel(source)

    def exported(grid):
        def record(n):
            return kernel[grid(n)](xp.arange(256, dtype="f4"), n, record_cmd=True)

        options = {"isolate": False, "progress": False}
        dispatch = wb.tune_over(record, [wb.Config()], {"n": [256, 512, 1024]}, **options)
        wb.save(dispatch, tmp_path / "bump.py")
        exec((tmp_path / "bump.py").read_text().replace("import cupy", ""), names := {})
        return [names["choose"](n)["grid"][0] for n in range(256, 1025)]

    assert exported(lambda n: -(-n // 384)) == [-(-n // 384) for n in range(256, 1025)]
    with pytest.raises(errors.ArgumentValueError, match="grid changes .* no simple formula"):
        exported(lambda n: 1 + n * n % 7)


def test_with_no_reference_a_launch_is_not_trusted_at_sizes_that_were_not_asked_for(xp):
    source = """__global__ void bump(float* x, int n) {
        for (int i = threadIdx.x; i < n / VEC * VEC; i += blockDim.x) x[i] += 1;
    }"""
    kernel = wb.kernel(source, defines={"VEC": 4})

    def record(n):
        return kernel[1](xp.arange(n, dtype="f4"), n, block_dim=32, record_cmd=True)

    dispatch = wb.tune_over(record, wb.Space(VEC=[4, 1]), {"n": [64, 256]}, progress=False)
    assert (dispatch.case_at({"n": 101}), "disagree" in dispatch.warnings[-1]) == (None, True)


@pytest.mark.triton
@pytest.mark.torch
def test_tritons_heuristics_are_exported_as_they_are_written(device, tmp_path):
    triton, torch = pytest.importorskip("triton"), pytest.importorskip("torch")
    kernels, spare = pytest.importorskip("triton_kernels"), 2
    rules = {"BLOCK_SIZE": lambda x: spare * triton.next_power_of_2(x["n_elements"])}
    add, x = wb.kernel(triton.heuristics(rules)(kernels.add)), torch.rand(50, device=device.name)
    sweep = wb.tune(add[1](x, x + 1, x * 0, 50, record_cmd=True), [wb.Config()], isolate=False)
    wb.save(sweep, tmp_path / "add.py", "python")
    names = runpy.run_path(str(tmp_path / "add.py"))
    assert names["kernel"].values["BLOCK_SIZE"]({"n_elements": 100}) == 256
    assert "BLOCK_SIZE" not in names["choose"](50)["config"]


def test_what_cannot_be_exported_is_refused_with_the_reason(xp, tmp_path):
    kernel = wb.kernel(
        "__global__ void set(float2 v, float* x) { x[threadIdx.x] = v.x * threadIdx.x; }"
    )
    cmd = kernel[1]((1.0, 2.0), xp.zeros(32, "f4"), block_dim=32, record_cmd=True)
    with pytest.raises(errors.ArgumentValueError, match="C\\+\\+ header. Its parameter 'v'"):
        wb.save(wb.tune(cmd, [wb.Config()]), tmp_path / "set.h")
    assert not list(tmp_path.iterdir())


@pytest.mark.triton
@pytest.mark.torch
def test_a_triton_kernel_with_a_block_that_follows_the_size(device, tmp_path):
    kernels, torch = pytest.importorskip("triton_kernels"), pytest.importorskip("torch")
    add = wb.kernel(kernels.add)

    def record(n):
        x, config = (
            torch.rand(n, device=device.name),
            wb.Config({"BLOCK_SIZE": 1 << (n - 1).bit_length()}),
        )
        return add[1](x, x + 1, x * 0, n, config=config, record_cmd=True)

    dispatch = wb.tune_over(record, wb.Space(num_warps=[1]), {"n": [32, 128]}, progress=False)
    assert dispatch.config(n=40) == wb.Config({"BLOCK_SIZE": 64}, num_warps=1)
    wb.save(dispatch, tmp_path / "exported.py")
    code = """
import sys, torch
sys.modules["workbench"] = None
sys.path.insert(0, sys.argv[1])
from exported import add
x = torch.arange(100.0, device=sys.argv[2])
add(x, x, out := x * 0, 100)
print(int(out.sum()))
"""
    done = run_python(code, tmp_path, device.name, TRITON_INTERPRET=str(int(device.emulated)))
    assert done.stdout.strip() == "9900", done.stderr


def test_it_resumes_is_guided_and_leaves_out_sizes_that_are_refused(device, tmp_path):
    plain, calls = recorder(device, reference=reference), []

    def record(n, kind):
        calls.append(n)
        if len(calls) == 2:
            raise KeyboardInterrupt
        assert n % 32 == 0, "whole warps only"
        return plain(n)

    space, over = wb.Space(num_warps=[1, 2, 4]), {"n": [32, 128], "kind": [np.float32]}
    options = {"budget": 2, "seed": 0, "save": tmp_path / "sizes", "progress": False}
    with pytest.warns(wb.WorkbenchWarning, match="Interrupted after 1 of 2 sizes"):
        first = wb.tune_over(record, space, over, **options)
    assert first.verdict == "It ended early, so there is no rule."
    dispatch = wb.tune_over(record, space, over, **options)
    assert dispatch.sweeps[0].best.samples == first.sweeps[0].best.samples
    assert {t.config for t in dispatch.sweeps[1].trials} == {
        t.config for t in first.sweeps[0].trials
    }
    assert [n for n in range(32, 129) if dispatch.case_at({"n": n, "kind": "float32"})] == [
        32,
        64,
        96,
        128,
    ]
    assert "whole warps only" in dispatch.warnings[-1]


@pytest.fixture
def made_up_times(monkeypatch):
    """`ran` lists each size and `num_warps`. Configs are right only at multiples of `tile`."""

    def made_up(cmd, configs, options, **_):
        n, configs = cmd.args["n"], config_source.listed(configs, cmd.config)
        times, status = gpu.times(n), "wrong" if n % gpu.tile else "ok"
        shape = {"grid": cmd.bounds.grid, "block": cmd.bounds.block}
        trials = (wb.Trial(x, status, samples=(times[x.num_warps],), **shape) for x in configs)
        gpu.ran.extend((n, each.num_warps) for each in configs)
        return Result(wb.Sweep(tuple(trials), "k", "GPU", False, "made up", "expected"), None, True)

    gpu = SimpleNamespace(ran=[], tile=1, times=lambda n: {1: 1 if n <= 1300 else 2, 2: 1.5, 4: 3})
    monkeypatch.setattr(time_table, "run", made_up)
    return gpu


@pytest.mark.cpu
def test_the_gap_in_which_the_winner_changes_is_narrowed(made_up_times):
    record, space = recorder(wb.set_device("cpu")), wb.Space(num_warps=[1, 2, 4])
    dispatch = wb.tune_over(record, space, {"n": [1024, 4096]}, progress=False)
    assert [dispatch.config(n=n).num_warps for n in (1024, 1200, 1301, 4096)] == [1, 1, 2, 2]
    swept = {each.point["n"] for each in dispatch.sizes if each.role in ("tuned", "held out")}
    assert {n for n, warps in made_up_times.ran if warps == 4} == swept


@pytest.mark.cpu
@pytest.mark.parametrize("record_refuses", [True, False])
def test_a_kernel_for_whole_tiles_gets_every_multiple_of_its_tile(made_up_times, record_refuses):
    plain, made_up_times.tile = recorder(wb.set_device("cpu")), 128

    def record(n):
        assert not (record_refuses and n % 128)
        return plain(n)

    over = {"n": [512, 1024, 2048, 4096]}
    dispatch = wb.tune_over(record, wb.Space(num_warps=[1, 2, 4]), over, progress=False)
    assert [n for n in range(5000) if dispatch.case_at({"n": n})] == [*range(512, 4097, 128)]
    assert [dispatch.config(n=n).num_warps for n in (640, 1152, 1408)] == [1, 1, 2]
    assert "untuned size" in dispatch.verdict
    bands = [x for x in charts.configs(dispatch, "n", {}).marks if isinstance(x, Box)]
    assert (bands[0].x0, bands[-1].x1) == (512, 4096)
    assert all(left.x1 == right.x0 for left, right in pairwise(bands))


@pytest.mark.cpu
def test_a_config_that_is_slow_at_the_edge_of_its_range_loses_that_size(made_up_times):
    """Large tiles do well while they fill one wave of blocks, and badly just above that."""
    made_up_times.tile = 128
    made_up_times.times = lambda n: {1: 1, 2: 1.05 if n == 1408 else 1.3 if n < 1900 else 0.7, 4: 3}
    record, space = recorder(wb.set_device("cpu")), wb.Space(num_warps=[1, 2, 4])
    dispatch = wb.tune_over(record, space, {"n": [512, 1024, 2048, 4096]}, progress=False)
    assert [dispatch.config(n=n).num_warps for n in (1408, 1536, 1664, 2048)] == [1, 1, 1, 2]
