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
