"""wb.tune."""

import math

import numpy as np
import pytest
from sources import SAXPY, factor, listed

import workbench as wb
from workbench import errors

VARIANTS = """
__global__ void scale(const float* x, T* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    static_assert(KIND != 3, "this kind does not compile");
    if (i < (KIND == 1 ? n / 2 : n)) y[i] = x[i] * (KIND == 2 ? 2.01f : 2.0f);
}
"""


@pytest.fixture
def scale(device, xp):
    x, y = xp.arange(512, dtype=np.float32) * 1e-12, xp.zeros(512, np.float32)
    kernel = wb.kernel(VARIANTS, defines={"KIND": 0, "T": "float"})
    return wb.launch(kernel, 512, [x, y, 512], record_cmd=True)


def test_device_variables_are_put_back_too(device, xp):
    source = (
        "__device__ int next; __global__ void k(int* y) { *y = atomicAdd(&next, STEP / STEP); }"
    )
    y = xp.zeros(1, np.int32)
    cmd = wb.launch(wb.kernel(source, defines={"STEP": 1}), 1, [y], block_dim=1, record_cmd=True)
    wb.measure(cmd)
    assert [trial.status for trial in wb.tune(cmd, wb.Space(STEP=[1, 2])).trials] == ["ok", "ok"]
    cmd.launch()
    cmd.launch()
    assert listed(y) == [1]


def test_an_unwritten_nan_is_wrong(device, xp):
    source = "__global__ void k(float* y) { if (threadIdx.x < L) y[threadIdx.x] = sqrtf(-1.0f); }"
    kernel = wb.kernel(source, defines={"L": 2})
    cmd = wb.launch(kernel, 2, [xp.full(2, np.nan, np.float32)], record_cmd=True)
    assert [trial.status for trial in wb.tune(cmd, wb.Space(L=[1, 2])).trials] == ["wrong", "ok"]


def test_token_pasting_does_not_hide_a_misspelling(cmd):
    kernel = wb.kernel("#define CAT(a, b) a##b" + SAXPY)
    with pytest.raises(errors.ArgumentValueError, match="Did you mean 'num_warps'"):
        wb.tune(kernel[4](*cmd.args.values(), record_cmd=True), wb.Space(num_warp=[1, 2]))


def test_a_sweep_leaves_the_launch_and_its_arrays_alone(cmd):
    sweep = wb.tune(cmd, wb.Space(num_warps=[1, 4, 64]))
    assert [trial.status for trial in sweep.trials] == ["ok", "ok", "invalid"]
    assert (factor(cmd), cmd.config) == (0, wb.Config())
    assert sweep.best is sweep.ties[0]
    assert sweep.best.time == min(trial.time for trial in sweep.trials[:2])
    frame = sweep.to_frame()
    assert (frame.num_warps.tolist(), frame.block[1]) == ([1, 4, 64], (128, 1, 1))
    assert math.isnan(frame.time[2])
    assert "limit of 1,024" in frame.reason[2]
    assert "starting config" in repr(sweep)


def test_wrong_configs_cannot_win_even_if_the_output_is_already_right(scale):
    scale.launch()
    configs = [wb.Config({"KIND": kind}) for kind in (1, 0, 2, 3)] + [wb.Config({"T": "int"})]
    sweep = wb.tune(scale, configs)
    assert [t.status for t in sweep.trials] == ["wrong", "ok", "wrong", "compile_error", "invalid"]
    assert "y[256] was not written" in sweep.trials[0].reason
    assert "does not compile" in sweep.trials[3].reason
    assert sweep.best.config == configs[1]
    assert wb.tune(scale, [configs[2]], rtol=0.01).trials[0].status == "ok"


def test_expected_comes_before_the_reference(cmd):
    def reference(meta):
        meta["y"] += meta["a"] * meta["x"]
        return {"y": meta["y"]}

    kernel = wb.kernel(SAXPY, reference=reference)
    launch = wb.launch(kernel, 1000, list(cmd.args.values()), record_cmd=True)
    sweep = wb.tune(launch, wb.Space(num_warps=2))
    assert (sweep.checked_against, sweep.best.status, factor(cmd)) == ("reference", "ok", 0)
    sweep = wb.tune(launch, wb.Space(num_warps=2), expected={"y": np.zeros(1000)})
    assert (sweep.checked_against, sweep.best, sweep.ties) == ("expected", None, ())


def test_rows_are_laid_over_the_launchs_config(scale):
    scale.set_config(wb.Config({"KIND": 0}, num_warps=2))
    space = wb.Space(num_warps=[1, 2, 4], where=lambda p: p["num_warps"] != 2)
    configs = [trial.config for trial in wb.tune(scale, space).trials]
    assert configs == [wb.Config({"KIND": 0}, num_warps=n) for n in (1, 4)]


def test_a_parameter_named_like_a_column_keeps_its_values(cmd):
    cmd.block_dim = lambda meta: meta.get("time", 32)
    frame = wb.tune(cmd, wb.Space(time=[32, 64])).to_frame()
    assert frame["param_time"].tolist() == [32, 64]
    assert frame.time.notna().all()


@pytest.mark.parametrize(
    ("configs", "options", "message"),
    [
        (wb.Space(num_wraps=[1, 2]), {}, "'num_wraps'.*Did you mean 'num_warps'"),
        (wb.Space(num_stages=[1, 2]), {}, "NUM_STAGES"),
        (wb.Space(num_warps=[1], where=lambda p: False), {}, "rejects every"),
        (wb.Space(num_warps=[1], where=lambda p: p["warps"]), {}, "reads 'warps'"),
        (wb.Space(A=range(5000), B=range(5000)), {}, "25,000,000 combinations"),
        ([], {}, "empty"),
        ({"num_warps": [1]}, {}, "wb.Space"),
        ([wb.Config()], {"expected": {"z": 0}}, "names 'z'"),
        ([wb.Config()], {"expected": {"y": [1, 2]}}, "shape"),
        ([wb.Config()], {"rtol": -1}, "rtol"),
    ],
)
def test_pointless_sweeps_are_refused(cmd, configs, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.tune(cmd, configs, **options)
    assert factor(cmd) == 0


def test_a_sweep_over_a_shadowed_field_is_refused(cmd):
    cmd.block_dim = 64
    with pytest.raises(errors.ArgumentValueError, match="block_dim is given"):
        wb.tune(cmd, wb.Space(num_warps=[1, 2]))


def test_an_input_that_is_read_and_then_cleared_is_not_poisoned(xp):
    drain = wb.kernel("__global__ void drain(float* x, float* y) { *y = *x; *x = 0; }")
    cmd = drain[1](xp.ones(1, "f4"), xp.zeros(1, "f4"), block_dim=1, record_cmd=True)
    sweep = wb.tune(cmd, [wb.Config()], progress=False)
    assert [trial.status for trial in sweep.trials] == ["ok"]


def test_a_config_caps_a_grid_stride_kernels_grid(device, xp, cmd, tmp_path):
    source = """#include <workbench.cuh>
    __global__ void mark(wb::bounds<1> b, int* y) { for (auto i : wb::items(b)) y[i] += 1; }"""
    marking = wb.kernel(source, grid_stride=True)
    capped = wb.launch(marking, 2560, [xp.zeros(2560, "i4")], max_blocks=7, record_cmd=True)
    sweep = wb.tune(capped, wb.Space(max_blocks=[0, 3, -1]))
    assert [(t.status, t.grid) for t in sweep.trials] == [
        ("ok", (10, 1, 1)),
        ("ok", (3, 1, 1)),
        ("invalid", None),
    ]
    capped.set_config(sweep.trials[1].config)
    wb.save(capped, tmp_path / "capped.wbl")
    assert wb.load(tmp_path / "capped.wbl").bounds.grid == (3, 1, 1)
    capped.max_blocks = 5
    assert (capped.bounds.grid, capped.config) == ((5, 1, 1), wb.Config())
    with pytest.raises(errors.InvalidLaunchError, match="no grid-stride loop"):
        cmd.set_config(wb.Config({"max_blocks": 2}))
