"""Everything that a kernel writes is checked, and so is the launch after it."""

import numpy as np
import pytest
from sources import listed

import workbench as wb
from workbench import errors
from workbench.devices.arrays import describe

X = np.arange(1, 65, dtype="f4")


def zeros(size=64, dtype="f4"):
    return np.zeros(size, dtype)


def test_an_output_that_expected_leaves_out_is_checked_unless_it_is_scratch(record, statuses):
    source = "__global__ void k(const float* x, float* y, int* at) { y[i] = x[i]; at[i] = i + V; }"
    cmd = record(source, X, zeros(), zeros(dtype="i4"))
    sweep = wb.tune(cmd, wb.Space(V=[0, 1]), expected={"y": X}, progress=False)
    assert [trial.status for trial in sweep.trials] == ["ok", "wrong"]
    assert "scratch=['at']" in sweep.trials[1].reason
    assert statuses(cmd, [0, 1], expected={"y": X}, scratch=["at"]) == ["ok", "ok"]
    assert statuses(cmd, [0, 1], scratch="at") == ["ok", "ok"]
    with pytest.raises(errors.UnknownNameError, match="scratch names 'att'.*Did you mean 'at'"):
        statuses(cmd, [0, 1], scratch=["att"])
    with pytest.raises(errors.ArgumentValueError, match="both expected and scratch"):
        statuses(cmd, [0, 1], expected={"y": X}, scratch=["y"])


def test_a_config_may_not_overwrite_an_input_that_is_not_const(record, statuses):
    source = "__global__ void k(float* x, float* y) { y[i] = x[i]; if (V) x[i] = 0; }"
    assert statuses(record(source, X, zeros()), [0, 1], expected={"y": X}) == ["ok", "wrong"]


@pytest.mark.parametrize("isolate", [True, False])
def test_a_variable_is_an_output(record, statuses, isolate):
    source = """__device__ float total;
    __global__ void k(const float* x) { if (V != 1 || i) atomicAdd(&total, x[V ? 63 - i : i]); }"""
    cmd = record(source, X)
    assert statuses(cmd, range(3), isolate=isolate) == ["ok", "wrong", "ok"]
    assert statuses(cmd, [0, 1], expected={"total": X[:-1].sum()}) == ["wrong", "ok"]
    assert cmd.variables["total"] == 0


def test_a_variable_that_holds_the_answer_already_hides_no_mistake(record, statuses):
    source = """__device__ float copy[64];
    __global__ void k(const float* x) { if (!V || i < 32) copy[i] = x[i]; }"""
    cmd = record(source, X)
    cmd.launch()
    assert statuses(cmd, [0, 1]) == ["ok", "wrong"]


def test_a_macro_may_set_a_variables_length_and_first_value(record, statuses):
    source = """__device__ int unroll = V + 1;
    __device__ float stage[64 + V];
    __global__ void k(const float* x, float* y) {
        stage[i + V] = x[i];
        for (int n = 0; n < unroll; ++n) y[i] = stage[i + V];
    }"""
    cmd = record(source, X, zeros())
    assert statuses(cmd, [0, 1]) == ["ok", "wrong"]
    assert statuses(cmd, [0, 1], scratch=["stage"]) == ["ok", "ok"]


LAST_BLOCK = """__global__ void k({ticket}const float* x, float* y) {{
    if (atomicAdd(ticket, 1) != 63) return;
    *y = x[0] + x[1];
    if (V) *ticket = 0;
}}"""


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("scratch", [[], ["ticket"]])
@pytest.mark.parametrize("kind", ["variable", "array"])
def test_a_config_that_works_only_once_is_wrong(record, statuses, start, scratch, kind):
    if kind == "variable":
        source = "__device__ unsigned ticket[1];" + LAST_BLOCK.format(ticket="")
        cmd, expected = record(source, X, zeros(1), threads=64, start=start), None
    else:
        source = LAST_BLOCK.format(ticket="unsigned* ticket, ")
        cmd = record(source, zeros(1, "u4"), X, zeros(1), threads=64, start=start)
        expected = {"y": [3]}
    assert statuses(cmd, [0, 1], scratch=scratch, expected=expected) == ["wrong", "ok"]


def test_state_that_the_baseline_advances_must_advance(record, statuses):
    source = """__device__ unsigned seed = 1;
    __global__ void k(unsigned* y) { *y = seed; if (V != 1) seed = seed * 5 + 1; }"""
    cmd = record(source, zeros(1, "u4"))
    assert statuses(cmd, range(3), expected={"y": [1]}) == ["ok", "wrong", "ok"]


def test_scratch_that_every_config_needs_cleared_is_no_mistake(record, statuses):
    source = """__global__ void k(const float* x, float* tmp, float* y) {
        tmp[V ? 63 - i : i] += x[i];
        y[i] = tmp[V ? 63 - i : i];
    }"""
    assert statuses(record(source, X, zeros(), zeros()), [0, 1], scratch=["tmp"]) == ["ok", "ok"]


def test_a_start_that_skips_what_is_right_already_is_caught_with_no_expected_outputs(
    record, statuses
):
    """The last eight elements are padding, which no config writes."""
    source = "__global__ void k(const float* x, float* y) { if (i < 14 << V) y[i] = x[i]; }"
    cmd = record(source, X, X.copy())
    assert statuses(cmd, [0, 1, 2]) == ["wrong", "wrong", "ok"]
    assert listed(cmd.args["y"]) == X.tolist()


def test_a_run_time_argument_cannot_be_tuned(cmd):
    for configs in (wb.Space(n=[500, 1000]), [wb.Config({"n": 5})]):
        with pytest.raises(errors.ArgumentValueError, match="'n' is a run-time argument"):
            wb.tune(cmd, configs)
    with pytest.raises(errors.ArgumentValueError, match="'n' is a run-time argument"):
        wb.autotune(wb.Space(n=[500, 1000]), key=[])(cmd.kernel)[4](*cmd.args.values())


@pytest.mark.parametrize("also_an_argument", [False, True])
def test_memory_behind_a_table_of_pointers_is_checked_and_put_back(
    record, statuses, device, xp, also_an_argument
):
    source = """__global__ void k(float** rows, const float* x, float* other) {
        if (V != 1 || i < 32) rows[0][i] += x[i] * (V == 2 ? 1.000001f : 1);
    }"""
    row = xp.zeros(1 << 16, "f4")
    record(source, zeros(1, "u8"), X, row, threads=64)
    table = np.array([describe(row, "row").address], "u8")
    cmd = record(source, table, X, row if also_an_argument else zeros(), threads=64)
    with pytest.raises(errors.ArgumentValueError, match="'rows'.*holds addresses.*isolate=False"):
        statuses(cmd, range(3), isolate=True)
    if device.emulated:
        # It stops a kernel that follows an address which is no argument's.
        return
    expected = {"other": np.pad(X, (0, row.size - 64))} if also_an_argument else None
    assert statuses(cmd, range(3), expected=expected) == ["ok", "wrong", "ok"]
    assert not wb.to_numpy(row).any()


def test_a_write_between_two_views_of_one_array_is_caught(xp, device, statuses):
    source = "__global__ void k(const float* x, float* y) { *y = *x; if (V) y[1] = 5; }"
    whole = xp.arange(8, dtype="f4")
    cmd = wb.kernel(source, defines={"V": 0})[1](whole[7:], whole[:1], block_dim=1, record_cmd=True)
    for expected in (None, {"y": [7]}):
        found = statuses(cmd, [0, 1], expected=expected)
        assert found == ["ok", "crashed" if device.emulated else "wrong"]


def test_what_an_earlier_launch_left_in_scratch_hides_no_mistake(record, statuses):
    source = """__global__ void k(const float* x, float* parts, float* y) {
        if (!V || i < 8) parts[i] = x[i];
        y[i] = parts[i];
    }"""
    cmd = record(source, X, zeros(), zeros())
    cmd.launch()
    assert statuses(cmd, [0, 1], scratch=["parts"]) == ["ok", "wrong"]


def test_a_config_that_does_better_in_one_way_must_still_agree(record, statuses):
    queue = """__global__ void k(int* next, const float* x, float* y, float* z) {
        const int at = V ? i : atomicAdd(next, 1);
        if (at < 64) y[at] = x[at], z[at] = V ? -7 : x[at];
    }"""
    cmd = record(queue, zeros(1, "i4"), X, zeros(), zeros())
    assert statuses(cmd, [0, 1], expected={"y": X}, scratch=["next"]) == ["ok", "wrong"]
    padding = (
        "__global__ void k(const float* x, float* y) { if (V || i < 60) y[i] = x[V ? 0 : i]; }"
    )
    assert statuses(record(padding, *np.ones((2, 64), "f4")), [0, 1]) == ["ok", "wrong"]


def test_a_lock_is_not_poisoned_where_a_run_could_not_be_stopped(record, statuses):
    source = """__global__ void k(int* lock, const float* x, float* y) {
        while (atomicCAS(lock, 0, 1)) {}
        *y += x[V];
        atomicExch(lock, 0);
    }"""
    cmd = record(source, zeros(1, "i4"), X, zeros(1))
    assert statuses(cmd, [0, 1], expected={"y": [1]}) == ["ok", "wrong"]
