"""What a sweep makes of configs that are wrong, crash or never end."""

import os
import re

import numpy as np
import pytest
from sources import factor, listed

import workbench as wb
from workbench import errors

N = 256

MISBEHAVING = """
#include <cassert>
enum { RIGHT, BAD_POINTER, ENDLESS, PAST_THE_END, BEFORE_THE_START, HALF, CONST_CAST, ASSERTS };
__global__ void add(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= (KIND == HALF ? n / 2 : n)) return;
    y[i] += x[i];
    if (i) return;
    if (KIND == BAD_POINTER) *(volatile float*)(y + (1ll << 42)) = 1;
    if (KIND == ENDLESS) while (*(const volatile float*)x < 1e9f) {}
    if (KIND == PAST_THE_END) y[n] = 0;
    if (KIND == BEFORE_THE_START) y[-1] = 0;
    if (KIND == CONST_CAST) ((volatile float*)x)[0] = 5;
    assert(KIND != ASSERTS);
}
"""


def kinds(*names):
    return wb.Space(KIND=names)


def statuses(sweep):
    return [trial.status for trial in sweep.trials]


@pytest.fixture
def add(device, xp):
    x, y = xp.arange(N, dtype=np.float32), xp.zeros(N, np.float32)
    kernel = wb.kernel(MISBEHAVING, defines={"KIND": "RIGHT"})
    return wb.launch(kernel, N, [x, y, N], record_cmd=True)


def test_a_fault_and_an_endless_loop_cost_one_row_each(add):
    sweep = wb.tune(add, kinds("BAD_POINTER", "RIGHT", "ENDLESS", "ASSERTS", 0), timeout=1)
    assert statuses(sweep) == ["crashed", "ok", "timeout", "crashed", "ok"]
    assert all(trial.reason for trial in sweep.trials if trial.status != "ok")
    assert "raise timeout=" in sweep.trials[2].reason
    assert "ASSERTS" in sweep.trials[3].reason
    assert {(trial.grid, trial.block) for trial in sweep.trials} == {((1, 1, 1), (N, 1, 1))}
    assert factor(add) == 0
    add.launch()
    assert factor(add) == 1


def test_an_endless_loop_is_stopped_with_no_timeout_given(add):
    assert statuses(wb.tune(add, kinds("ENDLESS", "RIGHT"))) == ["timeout", "ok"]


def test_stray_and_missing_writes_are_caught(add, device):
    sweep = wb.tune(add, kinds("PAST_THE_END", "BEFORE_THE_START", "HALF", "CONST_CAST", "RIGHT"))
    # The CPU device stops a stray write as it happens.
    stray = "crashed" if device.emulated else "wrong"
    assert statuses(sweep) == [stray, stray, "wrong", "wrong", "ok"]
    named = [
        r"y\[256\]|index 256 of .*y",
        r"y\[-1\]\.|index -1 of .*y",
        r"y\[128\] is still 0.0, but should be 128.0",
        "'x', which is const",
    ]
    for pattern, trial in zip(named, sweep.trials, strict=False):
        assert re.search(pattern, trial.reason)
    assert (listed(add.args["x"])[0], factor(add)) == (0, 0)


def test_a_start_that_crashes_is_an_error_only_if_the_answers_depend_on_it(add):
    add.set_config(wb.Config({"KIND": "BAD_POINTER"}))
    with pytest.raises(errors.KernelFaultError, match="Start from a config that works"):
        wb.tune(add, kinds("RIGHT"))
    sweep = wb.tune(add, kinds("RIGHT"), expected={"y": add.args["x"]})
    assert (statuses(sweep), sweep.start.status, sweep.gain) == (["ok"], "crashed", None)


def test_a_hook_that_raises_or_ends_its_process_costs_one_row(cmd):
    def hook(meta):
        if meta["num_warps"] == 1:
            raise ValueError("not today")
        if meta["num_warps"] == 2:
            os._exit(3)
        print("this is not a reply")

    sweep = wb.tune(cmd, wb.Space(num_warps=[1, 2, 4], pre_hook=hook))
    assert statuses(sweep) == ["crashed", "crashed", "ok"]
    assert "ValueError: not today" in sweep.trials[0].reason
    assert "exit code 3" in sweep.trials[1].reason


def test_a_hook_that_names_an_array_gets_the_workers_copy(cmd):
    y = cmd.args["y"]
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: wb.fill(y, 1)))
    sweep = wb.tune(cmd, wb.Space(num_warps=[1]), expected={"y": 1 + 2 * cmd.args["x"]})
    assert (statuses(sweep), factor(cmd)) == (["ok"], 0)


def test_a_hook_that_cannot_travel_is_refused_with_the_way_out(cmd):
    space = wb.Space(num_warps=[1], pre_hook=lambda meta: cmd.args)
    with pytest.raises(errors.ArgumentTypeError, match="isolate=False"):
        wb.tune(cmd, space)
    assert statuses(wb.tune(cmd, space, isolate=False)) == ["ok"]


def test_an_output_that_is_right_already_covers_for_no_one(device, xp):
    """The config that skips comes first, so it is found out only once another has run."""
    source = "__global__ void k(int* y) { if (threadIdx.x < L) y[threadIdx.x] = threadIdx.x; }"
    y = xp.arange(64, dtype=np.int32)
    cmd = wb.launch(wb.kernel(source, defines={"L": 32}), 64, [y], block_dim=64, record_cmd=True)
    sweep = wb.tune(cmd, wb.Space(L=[32, 64, 63]), expected={"y": y})
    assert statuses(sweep) == ["wrong", "ok", "wrong"]
    assert "y[32] was not written" in sweep.trials[0].reason
    assert (sweep.start.status, sweep.gain) == ("wrong", None)


def test_in_place_data_beside_overwritten_data_is_not_poisoned(device, xp):
    source = """__global__ void k(float* y) {
        const int i = threadIdx.x;
        if (i < 8) y[i] *= 2; else if (i < L) y[i] = 1;
    }"""
    y = xp.ones(32, np.float32)
    cmd = wb.launch(wb.kernel(source, defines={"L": 24}), 32, [y], block_dim=32, record_cmd=True)
    assert statuses(wb.tune(cmd, wb.Space(L=[24, 23]))) == ["ok", "wrong"]


def test_arrays_that_overlap_still_overlap_in_the_worker(saxpy, xp):
    whole = xp.ones(64, np.float32)
    source = "__global__ void k(float* y, const float* x) { y[1] = 5; y[0] = *(volatile float*)x; }"
    cmd = wb.launch(wb.kernel(source), 1, [whole, whole[1:]], block_dim=1, record_cmd=True)
    sweep = wb.tune(cmd, [wb.Config()], expected={"y": [5, 5] + [1] * 62})
    assert (statuses(sweep), listed(whole)) == (["ok"], [1] * 64)


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
def test_tolerances_follow_the_scale_and_the_dtype(device, xp, scale):
    source = "__global__ void k(const T* x, T* y) { y[threadIdx.x] = x[threadIdx.x] * (1 + E); }"
    for name, dtype, fine, coarse in [("float", "f4", 1e-6, 1e-3), ("double", "f8", 1e-13, 1e-6)]:
        x = xp.asarray(np.linspace(-scale, scale, 32).astype(dtype))
        kernel = wb.kernel(source, defines={"T": name, "E": 0})
        cmd = wb.launch(kernel, 32, [x, xp.zeros_like(x)], block_dim=32, record_cmd=True)
        assert statuses(wb.tune(cmd, wb.Space(E=[fine, coarse]), isolate=False)) == ["ok", "wrong"]


def test_a_config_that_fails_only_in_the_finals_cannot_win(cmd, tmp_path):
    def hook(meta):
        if meta["num_warps"] == 2:
            (tmp_path / "later").touch()
        elif (tmp_path / "later").exists():
            wb.fill(meta["y"], 9)

    space, path = wb.Space(num_warps=[1, 2], pre_hook=hook), tmp_path / "sweep.jsonl"
    sweep = wb.tune(cmd, space, save=path)
    assert statuses(sweep) == statuses(wb.load(path)) == ["wrong", "ok"]
    assert sweep.trials[0].reason.startswith("In the finals")


def small(source, *arguments, **defines):
    kernel = wb.kernel(source, defines=defines)
    return kernel[1](*arguments, block_dim=32, record_cmd=True)


@pytest.mark.parametrize(
    ("always", "sometimes", "low", "high"),
    [("fmaxf(v, 0)", "v < 0", 0, None), ("fminf(v, 0)", "v > 0", None, 0)],
)
def test_a_clamp_in_place_is_not_taken_for_overwriting(xp, always, sometimes, low, high):
    source = f"""__global__ void k(float* x) {{
        float& v = x[threadIdx.x];
        if (!V) v = {always}; else if ({sometimes}) v = 0;
    }}"""
    x = xp.linspace(-1, 1, 32, dtype=np.float32)
    for start in (0, 1):
        cmd, right = small(source, x, V=start), {"x": x.clip(low, high)}
        sweep = wb.tune(cmd, wb.Space(V=[0, 1]), expected=right, isolate=False)
        assert statuses(sweep) == ["ok", "ok"]
        assert "No config wrote" not in repr(sweep)


def test_a_part_that_no_config_writes_is_reported(xp):
    source = "__global__ void k(float* y) { if (threadIdx.x < L) y[threadIdx.x] = 1; }"
    y = xp.ones(32, np.float32)
    for lengths, said in [([20], True), ([20, 32], False)]:
        sweep = wb.tune(small(source, y, L=20), wb.Space(L=lengths), expected={"y": y})
        assert ("No config wrote 12 elements of 'y'" in repr(sweep)) == said


def test_the_start_may_not_write_to_const_either(add):
    add.set_config(wb.Config({"KIND": "CONST_CAST"}))
    sweep = wb.tune(add, kinds("CONST_CAST", "RIGHT"), expected={"y": add.args["x"]})
    assert statuses(sweep) == ["wrong", "ok"]


def test_tolerances_reach_integers_only_where_there_are_no_floats(xp):
    source = "__global__ void k(float* y, int* at) { *y = 1 + E; *at = 5000 + OFF; }"
    cmd = small(source, xp.zeros(1, "f4"), xp.zeros(1, "i4"), E=0, OFF=0)

    def verdict(settings, **options):
        return statuses(wb.tune(cmd, [wb.Config(settings)], isolate=False, **options))[0]

    assert verdict({"OFF": 1}, rtol=0.01) == "wrong"
    assert verdict({"OFF": 1}, atol=1, expected={"at": [5000]}) == "ok"
    assert (verdict({"E": 3e-5}), verdict({"E": 3e-5}, rtol=0)) == ("ok", "wrong")


def test_gradients_are_not_checked_against_the_forward_reference(xp):
    source = """__global__ void forward(const float* x, float* y) { *y = 2 * *x; }
    __global__ void back(const float* x, float* y, float* dx, const float* dy) {
        if (!BUG) *dx = 2 * *dy;
    }"""
    options = {"adjoint": "back", "defines": {"BUG": 0}, "reference": lambda m: {"y": 2 * m["x"]}}
    x, y, dx, dy = (xp.full(1, value, np.float32) for value in (1, 2, 0, 1))
    kernel = wb.kernel(source, "forward", **options)
    cmd = wb.launch(kernel, 1, [x], [y], [dx], [dy], adjoint=True, record_cmd=True)
    sweep = wb.tune(cmd, wb.Space(BUG=[1, 0]))
    assert (statuses(sweep), sweep.checked_against) == (["wrong", "ok"], "starting config")


def test_in_this_process_a_hook_can_reach_the_arrays_in_any_way(saxpy, xp):
    whole, x = xp.zeros(64, np.float32), xp.ones(32, np.float32)
    cmd = wb.launch(saxpy, 32, [2.0, x, whole[:32], 32], record_cmd=True)
    other = wb.launch(saxpy, 32, [5.0, x, whole[:32], 32], record_cmd=True)
    for hook in (lambda meta: whole[:32].fill(5), lambda meta: other.launch()):
        configs, right = [wb.Config({}, pre_hook=hook)], {"y": 7 * x}
        with pytest.raises(errors.ArgumentTypeError, match="isolate=False"):
            wb.tune(cmd, configs, expected=right)
        assert statuses(wb.tune(cmd, configs, expected=right, isolate=False)) == ["ok"]
    assert listed(whole) == [0] * 64


def test_a_function_of_meta_that_raises_costs_one_row(cmd, tmp_path):
    cmd.block_dim = lambda meta: [32, 64][meta.get("SIZE", 0)]
    sweep = wb.tune(cmd, wb.Space(SIZE=[2, 1]), save=tmp_path / "sweep.jsonl")
    assert statuses(sweep) == ["invalid", "ok"]
    assert "raised IndexError" in sweep.trials[0].reason
