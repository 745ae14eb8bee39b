"""Zeros, NaNs and constants, on which wrong configs give right answers."""

import numpy as np
import pytest

import workbench as wb
from workbench import errors
from workbench.model.launch.types import bfloat16_dtype

N = 256
ADD = """__global__ void add(const T* x, T* y) {
    if (V == 1 && i >= 128) return;
    if (V == 3) y[i] = x[i]; else y[i] += x[V == 2 ? 0 : i];
}"""
FLOATS, INTEGERS = "#define T float\n" + ADD, "#define T int\n" + ADD
PADDED = np.float32([*range(1, 101), *[0] * 156])


def adding(meta):
    return {"y": meta["y"] + meta["x"]}


@pytest.mark.parametrize("x", [0, 1, np.nan, PADDED], ids=["zeros", "ones", "NaN", "padded"])
@pytest.mark.parametrize(("reference", "start"), [(None, 0), (adding, 0), (adding, 3)])
def test_floats_are_varied(record, statuses, x, reference, start):
    x = np.full(N, x, "f4")
    cmd = record(FLOATS, x, np.zeros(N, "f4"), start=start, reference=reference)
    assert statuses(cmd, [1, 2, 3, 0, 4]) == ["wrong", "wrong", "wrong", "ok", "ok"]
    np.testing.assert_array_equal(wb.to_numpy(cmd.args["x"]), x)


@pytest.mark.cpu
@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_bfloat16_is_varied_and_can_be_expected(record, statuses):
    source = """#include <cuda_bf16.h>
    __global__ void k(const __nv_bfloat16* x, float* y) { y[i] = (float)x[V ? 0 : i]; }"""
    x = np.ones(N, bfloat16_dtype())
    cmd = record(source, x, np.zeros(N, "f4"), reference=lambda meta: {"y": meta["x"]})
    assert statuses(cmd, [0, 1]) == ["ok", "wrong"]


def test_constant_memory_is_varied_too(record, statuses):
    source = """__constant__ float weights[2];
    __global__ void k(const float* x, float* y) { y[i] = weights[0] * x[i] + weights[!V]; }"""
    cmd = record(source, np.arange(N, dtype="f4"), np.zeros(N, "f4"))
    cmd.variables["weights"] = 2
    assert statuses(cmd, [0, 1]) == ["ok", "wrong"]
    assert cmd.variables["weights"].tolist() == [2, 2]


def test_answers_that_fit_only_the_weak_data_are_refused(record, statuses, tmp_path):
    x, y = np.ones((2, N), "f4")
    for options, reference in [({"expected": {"y": x + y}}, None), ({}, lambda _: {"y": x + y})]:
        cmd = record(FLOATS, x, y.copy(), start=2, reference=reference)
        path = tmp_path / f"{len(options)}.jsonl"
        for _ in range(2):
            with pytest.raises(errors.VerificationError, match="random values in 'x' and 'y'"):
                statuses(cmd, [0, 2], save=path, **options)
            assert wb.load(path).best is None
        assert (
            statuses(record(FLOATS, x, y.copy(), reference=reference), [0, 4], **options)
            == ["ok"] * 2
        )


def test_a_triangle_of_zeros_may_be_relied_on(record, statuses, rng):
    source = """__global__ void k(const float* a, const float* x, float* y) {
        float sum = 0;
        for (int j = 0; j < (V ? i + 1 : 32); ++j) sum += a[i * 32 + j] * x[j];
        y[i] = sum;
    }"""
    a, x = np.tril(rng.random((32, 32), "f4")), np.ones(32, "f4")
    assert statuses(record(source, a, x, np.zeros(32, "f4")), [0, 1]) == ["ok", "ok"]


def test_indices_and_sizes_are_never_varied(record, statuses):
    source = """#include <cassert>
    __global__ void k(const int* sizes, const float* x, float* y) {
        assert(sizes[i] == 4);
        float sum = 0;
        for (int j = 0; j < (V ? 4 : sizes[i]); ++j) sum += x[4 * i + j];
        y[i] = sum;
    }"""
    cmd = record(source, np.full(64, 4, "i4"), np.zeros(256, "f4"), np.zeros(64, "f4"))
    assert statuses(cmd, [0, 1], isolate=True) == ["ok", "ok"]


@pytest.mark.parametrize(
    ("source", "x", "cause"),
    [
        (INTEGERS, np.zeros(N, "i4"), "'x' holds only zeros"),
        (INTEGERS, np.full(N, 7, "i4"), "all values in 'x' are the same"),
        (
            "__global__ void k(const float* x, float* y) { y[i] = fmaxf(x[V ? 0 : i], 0); }",
            -np.arange(N, dtype="f4") - 1,
            "only zeros, NaN or infinity in 'y'",
        ),
    ],
)
def test_a_sweep_on_data_that_cannot_tell_is_refused(record, statuses, source, x, cause):
    cmd = record(source, x, np.zeros_like(x))
    with pytest.raises(errors.VerificationError, match=cause):
        statuses(cmd, [0, 2])
    assert statuses(cmd, [0]) == ["ok"]


def test_a_zero_scalar_that_hides_no_output_is_accepted(record, statuses):
    source = "__global__ void k(float* x, float beta, float* y) { y[i] = x[i] + V * beta; }"
    cmd = record(source, np.arange(N, dtype="f4"), 0.0, np.ones(N, "f4"))
    assert statuses(cmd, [0, 1]) == ["ok", "ok"]


@pytest.mark.parametrize("const", ["const", ""])
def test_indices_that_are_all_zeros_cannot_tell(record, statuses, const):
    source = f"""__global__ void k({const} int* ids, const float* table, float* y) {{
        y[i] = table[(V ? 0 : ids[i / 8]) * 8 + i % 8];
    }}"""
    cmd = record(source, np.zeros(8, "i4"), np.arange(64, dtype="f4"), np.zeros(64, "f4"))
    with pytest.raises(errors.VerificationError, match="'ids' holds only zeros"):
        statuses(cmd, [0, 1])
    assert statuses(cmd, [0, 1], scratch=["ids"]) == ["ok", "ok"]


@pytest.mark.parametrize("start", [0, 1])
def test_a_reference_that_ignores_the_varied_data_cannot_decide(record, statuses, start):
    source = (
        "__global__ void k(const float* x, const float* b, float* y) { y[i] = x[i] + !V * b[i]; }"
    )
    x, bias = np.arange(N, dtype="f4"), np.zeros(N, "f4")
    cmd = record(source, x, bias, bias.copy(), start=start, reference=lambda meta: {"y": meta["x"]})
    with pytest.raises(errors.VerificationError, match="disagree"):
        statuses(cmd, [0, 1])


def test_configs_that_all_miss_the_reference_on_random_values_are_refused(record, statuses):
    cmd = record(FLOATS, *np.zeros((2, N), "f4"), start=1, reference=adding)
    with pytest.raises(errors.VerificationError, match="No config of 'add' agrees"):
        statuses(cmd, [1, 2])


def test_the_imaginary_parts_of_real_data_are_varied(record, statuses):
    source = """__global__ void k(const float2* x, float2* y) {
        y[i] = make_float2(x[i].x * x[i].x - (V ? 0 : x[i].y * x[i].y), 2 * x[i].x * x[i].y);
    }"""
    x = np.arange(64, dtype="c8")
    assert statuses(record(source, x, np.zeros_like(x)), [0, 1]) == ["ok", "wrong"]


def test_random_values_on_which_a_kernel_does_nothing_are_accepted(record, statuses):
    source = "__global__ void k(float* y) { if (y[i] >= 1) y[i] += 1 + 0 * V; }"
    assert statuses(record(source, np.ones(64, "f4")), [0, 1]) == ["ok", "ok"]
