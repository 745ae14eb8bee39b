"""wb.autotune on data that cannot tell a right config from a wrong one."""

import pytest
from sources import SAXPY, listed

import workbench as wb
from workbench import errors

N = 256
WARPS = wb.Space(num_warps=[8, 4, 1])


def tuned(source, configs=WARPS, reference=None, **options):
    kernel = wb.kernel(source, reference=reference)
    return wb.autotune(configs, ["n"], isolate=False, **{"cache": False} | options)(kernel)


def test_autotune_raises_when_configs_disagree_and_launches_nothing(xp):
    x, y = xp.zeros(N, "f4"), xp.ones(N, "f4")
    for configs in (WARPS, wb.Space(num_warps=[1, 8])):
        fast = tuned(SAXPY, configs, cache=True)
        for _ in range(2):
            with pytest.raises(errors.VerificationError, match="disagree.*\n.*reference="):
                fast[1](2.0, x, y, N)
        assert (listed(y), dict(fast.sweeps)) == ([1] * N, {})


def test_with_a_reference_a_warm_up_on_zeros_picks_a_right_config(xp):
    reference = lambda meta: {"y": meta["y"] + meta["a"] * meta["x"]}  # noqa: E731
    fast = tuned(SAXPY, wb.Space(num_warps=[1, 2, 8, 4]), reference)
    with pytest.warns(wb.WorkbenchWarning, match="3 of 4 configs"):
        fast[1](2.0, xp.zeros(N, "f4"), xp.zeros(N, "f4"), N)
    assert fast.best_config.num_warps == 8


@pytest.mark.parametrize("weak", ["integers", "scalar"])
def test_autotune_defers_its_choice_until_the_data_can_tell(xp, weak, sweeps):
    source = SAXPY.replace("float", "int") + f"// {weak}"
    real = xp.arange(N, dtype="i4")
    a, x = (2, xp.zeros(N, "i4")) if weak == "integers" else (0, real)
    y, fast = xp.zeros(N, "i4"), tuned(source, cache=True)
    for _ in range(3):
        fast[1](a, x, y, N)
    with pytest.raises(errors.VerificationError, match="recorded or captured"), wb.capture():
        fast[1](a, x, y, N)
    with pytest.raises(errors.VerificationError, match="recorded or captured"):
        wb.launch(fast, grid=1, inputs=[a, x, y, N], record_cmd=True)
    assert (listed(y), sweeps.call_count, dict(fast.sweeps)) == ([0] * N, 1, {})
    for each in (fast, tuned(source, cache=True)):
        with pytest.raises(errors.VerificationError, match="disagree"):
            each[1](2, real, y, N)

    fast = tuned(source)
    grid = lambda meta: N // (32 * meta["num_warps"])  # noqa: E731
    fast[grid](a, x, y, N)
    assert not fast.sweeps
    fast[grid](2, real, y, N)
    assert (len(fast.sweeps), listed(y)) == (1, listed(2 * real))


def test_a_choice_deferred_on_zeros_does_not_cover_another_constant(xp):
    fast, y = tuned(SAXPY.replace("float", "int"), wb.Space(num_warps=[1, 8])), xp.zeros(N, "i4")
    fast[1](2, xp.zeros(N, "i4"), y, N)
    with pytest.raises(errors.VerificationError, match="disagree"):
        fast[1](2, xp.ones(N, "i4"), y, N)


def test_a_zero_scalar_defers_the_choice_though_another_output_changes(xp, sweeps):
    source = """__global__ void sgd(float rate, const float* g, float* m, float* w, int n) {
        for (int i = threadIdx.x; i < n; i += blockDim.x) m[i] += g[i];
        w[threadIdx.x] -= rate * m[threadIdx.x];
    }"""
    fast, (g, m, w) = tuned(source), xp.arange(3 * N, dtype="f4").reshape(3, N)
    for _ in range(20):
        fast[1](0.0, g, m, w, N)
    assert (sweeps.call_count, dict(fast.sweeps)) == (1, {})
    with pytest.raises(errors.VerificationError, match="disagree"):
        fast[1](0.5, g, m, w, N)


def test_data_that_never_tells_is_refused_in_the_end(xp, sweeps):
    source = (
        "__global__ void k(const float* x, int* bad, int n) { if (x[threadIdx.x] < 0) *bad = 1; }"
    )
    fast, bad = tuned(source), xp.zeros(1, "i4")
    for step in range(8):
        fast[1](xp.arange(N, dtype="f4") + step, bad, N)
    with pytest.raises(errors.VerificationError, match="in 9 calls.*leaves 'bad' unchanged"):
        fast[1](xp.arange(N, dtype="f4") + 8, bad, N)
    for step in range(12):
        fast[0](xp.arange(N, dtype="f4") + step, bad, 0)
    assert sweeps.call_count == 10
