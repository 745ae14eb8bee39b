"""Small mistakes are caught beside large values, and rounding is never taken for a mistake."""

import math

import numpy as np
import pytest

import workbench as wb
from workbench.model.launch.types import bfloat16_dtype
from workbench.tuning.verify.tolerance_rules import Tolerances, loose

N = 1024
HALF = "#include <cuda_fp16.h>\n"


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("name", "dtype", "rate"), [("float", "f4", 1e-5), ("double", "f8", 1e-12)]
)
def test_a_small_update_must_be_made_in_full(record, statuses, rng, given, name, dtype, rate):
    source = f"""__global__ void sgd(const {name}* g, {name} rate, {name}* w) {{
        const {name} share[] = {{1, {name}(i < 128), -1, 0.5, 1.4, {name}(i != 1023)}};
        if (V < 6) w[i] -= share[V % 6] * rate * g[i]; else w[i] = fma(-rate, g[i], w[i]);
    }}"""
    g, w = rng.uniform(0.5, 1, (2, N)).astype(dtype)
    expected = {"w": w - rate * g} if given else None
    found = statuses(record(source, g, rate, w), range(7), expected=expected)
    assert found == ["ok", *["wrong"] * 5, "ok"]


def test_a_start_that_skips_a_small_update_is_wrong_too(record, statuses, rng):
    source = (
        "__global__ void k(const float* g, float* w) { if (V || i < 128) w[i] -= 1e-5f * g[i]; }"
    )
    g, w = rng.standard_normal((2, N), "f4")
    found = statuses(record(source, g, w), [0, 1], expected={"w": w - 1e-5 * g}, rtol=1e-3)
    assert found == ["wrong", "ok"]


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("large", "small"),
    [
        ("-1e9f", 500),
        ("-1e4f", 3),
        ("1e9f * x[i]", 100),
        ("1e6f * (1 + i)", 100),
        ("1e9f * x[i]", 1),
    ],
)
def test_large_values_excuse_no_error_in_small_ones(record, statuses, rng, large, small, start):
    source = f"""__global__ void k(const float* x, float* y) {{
        y[i] = i >= {small} ? {large} : V == 1 ? 0.75f : V == 2 ? 1.02f * x[i] : x[i];
    }}"""
    x = rng.uniform(1, 2, N).astype("f4")
    right = record(source, x, np.zeros(N, "f4"))
    right.launch()
    cmd = record(source, x, np.zeros(N, "f4"), start=start)
    found = statuses(cmd, [1, 2, 0], expected={"y": right.args["y"]})
    assert found == ["wrong", "wrong", "ok"]


PRODUCT = """
__global__ void product(const T* a, const T* b, T* c) {
    const int row = i / 32, column = i % 32, parts = V == 9 ? 1 : 1 << V;
    float total = ADDS ? (float)c[i] : 0;
    for (int part = 0; part < parts; ++part) {
        float sum = 0;
        for (int k = part + (V == 9); k < 256; k += parts)
            sum += (float)a[row * 256 + k] * (float)b[k * 32 + column];
        total = (float)(T)(total + sum);
    }
    c[i] = (T)total;
}"""


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(
    ("name", "dtype", "held"),
    [("float", "f4", 0), ("float", "f4", 1e4), ("__half", "f2", 0), ("__half", "f2", "right")],
)
def test_a_split_product_whose_terms_cancel(record, statuses, rng, given, name, dtype, held):
    """The last variant leaves out one term of 256."""
    a, b = (
        rng.standard_normal((32, 256)).astype(dtype),
        rng.standard_normal((256, 32)).astype(dtype),
    )
    right, adds = a.astype("f8") @ b.astype("f8"), held != "right"
    c = (held * rng.standard_normal((32, 32)) if adds else right).astype(dtype)
    source = f"{HALF}#define T {name}\n#define ADDS {int(adds)}\n{PRODUCT}"
    expected = {"c": right + adds * c} if given else None
    assert statuses(record(source, a, b, c), [0, 1, 3, 9], expected=expected) == [
        *["ok"] * 3,
        "wrong",
    ]


@pytest.mark.parametrize("before", [0, 3e4])
def test_an_atomic_sum_whose_terms_cancel(record, statuses, rng, before):
    source = """__global__ void sum(float* total, const float* x) {
        if (V < 2) atomicAdd(total, x[V ? 4095 - i : i]);
        else if (i % 2 == 0 && (V == 2 || i > 200)) atomicAdd(total, x[i] + x[i + 1]);
    }"""
    x = rng.standard_normal(4096)
    x = (x - x.mean() + (0.02 if before else 0)).astype("f4")
    cmd = record(source, np.full(1, before, "f4"), x)
    found = statuses(cmd, range(4), expected={"total": [before + x.sum(dtype="f8")]})
    assert found == ["ok", "ok", "ok", "wrong"]


def test_a_reference_may_be_more_exact_than_any_config(record, statuses, rng):
    source = """__global__ void gelu(const float* x, float* y) {
        const float sum = 1 + erff(x[i] * 0.70710678f);
        y[i] = V == 0 ? 0.5f * x[i] * sum : V == 1 ? x[i] * (sum / 2) : fmaxf(x[i], 0);
    }"""
    x = 3 * rng.standard_normal(N, "f4")
    right = [value * math.erfc(-value / 2**0.5) / 2 for value in x.tolist()]
    found = statuses(record(source, x, np.zeros(N, "f4")), range(3), expected={"y": right})
    assert found == ["ok", "ok", "wrong"]


def test_values_that_no_input_moves_may_differ_by_rounding(record, statuses):
    source = """__global__ void wave(float* y) {
        const float turn = 3.14159265f / 64;
        y[i] = V == 0 ? sinf(i * turn) : V == 1 ? sinpif(i / 64.0f) : sinf(i * turn * 1.01f);
    }"""
    cmd = record(source, np.zeros(256, "f4"))
    for expected in (None, {"y": np.sin(np.arange(256) * np.pi / 64)}):
        assert statuses(cmd, range(3), expected=expected) == ["ok", "ok", "wrong"]


def test_a_step_near_convergence_may_differ_by_rounding(record, statuses):
    source = """__global__ void relax(const float* old, float* u) {
        if (i == 0 || i == 1023) return;
        const float a = old[i - 1], b = u[i], c = old[i + 1];
        u[i] = V ? (a + c + b) / 3 : 0.33333333f * a + 0.33333333f * b + 0.33333333f * c;
    }"""
    u = np.linspace(-1, 1.1, N, dtype="f4")
    assert statuses(record(source, u, u.copy()), [0, 1]) == ["ok", "ok"]


def test_atol_makes_it_a_plain_comparison(record, statuses, rng):
    source = "__global__ void k(const float* g, float* w) { if (!V) w[i] -= 1e-5f * g[i]; }"
    cmd = record(source, *rng.uniform(1, 2, (2, N)).astype("f4"))
    assert statuses(cmd, [0, 1], atol=1e-4, rtol=0) == ["ok", "ok"]
    assert statuses(cmd, [0, 1], atol=1e-6, rtol=0) == ["ok", "wrong"]


def test_the_reason_gives_the_error_that_was_allowed(record, rng):
    source = "__global__ void k(const float* x, float* y) { y[i] = x[i] * (V ? 1.01f : 1); }"
    cmd = record(source, np.float32([2, 1]), np.zeros(2, "f4"))
    reason = wb.tune(cmd, wb.Space(V=[1]), progress=False, isolate=False).trials[0].reason
    assert reason == "2 of 2 elements of 'y' are wrong: y[0] is 2.02, but should be 2.0 ± 0.0003."


@pytest.mark.triton
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_tritons_matmul_in_float16_and_tf32(xp, rng, dtype):
    kernels = pytest.importorskip("triton_kernels")
    a, b = (xp.asarray(each) for each in rng.standard_normal((2, 64, 64)).astype(dtype))
    arguments = (a, b, xp.zeros_like(a), 64, 64, 64, *(64, 1) * 3)
    launch = wb.kernel(kernels.matmul)[kernels.by_tiles]
    cmd = launch(*arguments, BM=32, BN=32, BK=32, record_cmd=True)
    configs = [
        cmd.config.replace(**each) for each in ({"BK": 16}, {}, {"ACTIVATION": kernels.leaky})
    ]
    for expected in (None, {"c": wb.to_numpy(a).astype("f8") @ wb.to_numpy(b).astype("f8")}):
        sweep = wb.tune(cmd, configs, expected=expected, prune=False, progress=False, isolate=False)
        assert [trial.status for trial in sweep.trials] == ["ok", "ok", "wrong"]


@pytest.mark.parametrize(
    ("name", "dtype", "rate", "out"),
    [("float", "f4", 1e-5, "y"), ("__half", "f2", 1e-3, "w"), ("float", "f4", 3e-7, "w")],
)
def test_an_update_out_of_place_or_of_a_few_last_bits(
    record, statuses, rng, name, dtype, rate, out
):
    source = f"""{HALF}__global__ void sgd(const {name}* g, {name}* w, {name}* y) {{
        {out}[i] = V && i % 8 ? w[i] : ({name})((float)w[i] - {rate}f * (float)g[i]);
    }}"""
    g, w = rng.uniform(-2, 2, N).astype(dtype), rng.uniform(0.9, 1.1, N).astype(dtype)
    assert statuses(record(source, g, w, np.zeros_like(w)), [0, 1]) == ["ok", "wrong"]


@pytest.mark.parametrize("start", [0, 1])
def test_two_formulas_may_differ_where_a_constant_cancels(record, statuses, rng, start):
    source = """__global__ void gelu(const float* x, float* y) {
        const float v = x[i], u = 0.79788456f * (v + 0.044715f * v * v * v);
        y[i] = V ? v / (1 + expf(-2 * u)) : 0.5f * v * (1 + tanhf(u));
    }"""
    cmd = record(source, 2 * rng.standard_normal(N, "f4"), np.zeros(N, "f4"), start=start)
    assert statuses(cmd, [0, 1]) == ["ok", "ok"]


def test_large_inputs_that_cancel_exactly_excuse_no_error(record, statuses, rng):
    source = (
        "__global__ void k(const double* t, float* y) { y[i] = (t[i + 1] - t[i]) * (1 - V / 2.); }"
    )
    times = 1.7e9 + rng.random(N + 1).cumsum()
    assert statuses(record(source, times, np.zeros(N, "f4")), [0, 1, 2]) == ["ok", "wrong", "wrong"]


def test_the_typical_size_of_many_narrow_floats_is_their_median(rng):
    """They take every value that the type has, and most of those are small."""
    values = rng.standard_normal(1 << 16).astype(bfloat16_dtype()).astype("f4")
    (lane,) = Tolerances(rtol=1.0).lanes(bfloat16_dtype(), integers_too=False)
    assert loose(lane, values).atol == pytest.approx(np.median(np.abs(values)), rel=0.01)
