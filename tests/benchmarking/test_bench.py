"""`wb.bench`: what it checks, and what it keeps."""

import numpy as np
import pytest
from sources import gpu_only, listed, marked, run_python

import workbench as wb
from workbench import errors


@pytest.fixture
def normal(xp):
    random = np.random.default_rng(0)
    return lambda n: (xp.asarray(random.standard_normal((8, n), "f4")),)


def twice(x):
    return x + x


def outcomes(implementation, inputs, reference=twice, n=(64,), **options):
    every = {"mine": implementation}
    return wb.bench(every, inputs, {"n": n}, reference=reference, progress=False, **options).entries


def test_every_point_has_a_time_an_error_and_rates(normal):
    result = wb.bench(
        {"sum": twice, "product": lambda x: x * 2.00001},
        normal,
        {"n": np.array([16, 64])},
        reference="sum",
        bytes=lambda n: 64 * n,
        flops=100,
    )
    frame = result.to_frame()
    assert list(frame)[:4] == ["n", "implementation", "status", "time"]
    assert (frame.n.tolist(), set(frame.status)) == ([16, 16, 64, 64], {"ok"})
    assert frame.error[0] == 0 < frame.error[1] < 1e-4
    assert frame.bytes_per_second.tolist() == pytest.approx(list(64 * frame.n / frame.time))
    assert (result.ended_early, result.reference) == (False, "sum")


def test_failures_are_per_point_and_the_rest_go_on(normal):
    def mine(x):
        if x.shape[1] == 2:
            raise MemoryError("no room")
        return 1 / 0 if x.shape[1] == 3 else x * (2 if x.shape[1] == 4 else 2.01)

    entries = outcomes(mine, normal, n=[1, 2, 3, 4])
    assert [each.status for each in entries] == ["wrong", "invalid", "crashed", "ok"]
    assert ("At [0, 0] it has" in entries[0].reason, entries[0].error > 0) == (True, True)
    assert "out of memory" in entries[1].reason
    assert "ZeroDivisionError" in entries[2].reason


def caching(key):
    kept = {}

    def cached(x):
        if key(x) not in kept:
            kept[key(x)] = x + x
        return kept[key(x)] + 0

    return cached


def right_at_first(calls):
    left = iter(range(calls))
    return lambda x: x * (2 if next(left, None) is not None else 3)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: caching(id), "same output after its inputs had changed"),
        (lambda: caching(np.shape), "same output after its inputs had changed"),
        (lambda: lambda x: x.__iadd__(x), "changed its input array 0"),
        (lambda: right_at_first(2), "not in a later call"),
        (lambda: right_at_first(14), "not in a later call"),
        (lambda: lambda x: twice(x).T, "shape (64, 8) in place of (8, 64)"),
        (lambda: lambda x: twice(x).astype("f2"), "is wrong in"),
        (lambda: lambda x: (twice(x), x), "2 outputs in place of 1"),
        (lambda: lambda x: None, "no output"),
        (lambda: lambda x: x * np.float32("nan"), "by up to inf"),
    ],
)
def test_a_cheat_is_wrong(normal, make, words):
    (entry,) = outcomes(make(), normal)
    assert (entry.status, words in entry.reason, entry.samples) == ("wrong", True, ()), entry


def test_an_output_that_another_implementation_left_does_not_pass(normal, xp):
    out = xp.zeros((8, 64), "f4")
    every = {"writes": lambda x: xp.add(x, x, out), "idle": lambda x: (x + 1, out)[1]}
    result = wb.bench(every, normal, {"n": [64]}, reference="writes")
    assert result.verdict == "Only writes has a right result."


@pytest.mark.parametrize("fill", [0, 1])
def test_data_of_one_value_is_varied_and_put_back(xp, fill):
    x = xp.full((8, 64), fill, "f4")
    (entry,) = outcomes(lambda x: twice(x[::-1]), lambda n: x)
    assert ("not on other data" in entry.reason, set(listed(x.ravel()))) == (True, {fill})


def test_a_result_that_ignores_scale_is_checked_on_other_data_too(xp):
    x = xp.asarray(np.random.default_rng(0).random(4096, "f4"))
    kept = x.argsort()
    (entry,) = outcomes(lambda _: kept + 0, lambda n: x, lambda x: x.argsort())
    assert entry.status == "wrong"


def test_a_small_update_and_small_values_beside_markers_are_seen(normal, xp):
    def step(rate):
        return lambda w: w - rate * w * w

    assert outcomes(step(0), normal, step(2e-5))[0].status == "wrong"
    assert outcomes(step(2e-5), normal, step(2e-5))[0].status == "ok"

    def masked(by):
        return lambda x: xp.where(x > 0.5, x * by, np.float32(-1e9))

    assert outcomes(masked(2.01), normal, masked(2))[0].status == "wrong"


def test_rounding_passes_and_tolerances_can_be_given(xp):
    random = np.random.default_rng(0)

    def halves(n):
        return [xp.asarray(random.standard_normal((n, n)).astype("f2")) for _ in "ab"]

    def exact(a, b):
        return a.astype("f8") @ b.astype("f8")

    assert outcomes(lambda a, b: a @ b, halves, exact)[0].status == "ok"
    assert outcomes(lambda a, b: a @ b, halves, exact, rtol=1e-6, atol=0)[0].status == "wrong"


def test_views_integers_numbers_and_nested_outputs(normal, xp):
    def mine(x):
        return {"t": x.T, "rest": [(x > 0).sum(1).astype("i4"), float(x.max()), x[:0]]}

    def right(x):
        return xp.ascontiguousarray(x.T), (x > 0).sum(1), x.max(), x[:0]

    assert outcomes(mine, lambda n: normal(n)[0][::2, 1:], right)[0].status == "ok"


@pytest.mark.torch
def test_tensors_of_bfloat16(device):
    torch = pytest.importorskip("torch")
    every = {"same": lambda x: x.float().softmax(-1), "columns": lambda x: x.softmax(0)}
    result = wb.bench(
        every,
        lambda n, dtype: torch.ones(n, n, dtype=dtype, device=device.name),
        [{"n": 32, "dtype": torch.bfloat16}],
        reference=lambda x: x.softmax(-1),
    )
    assert [each.status for each in result.entries] == ["ok", "wrong"]
    assert result.entries[0].point == {"n": 32, "dtype": "torch.bfloat16"}


def test_outputs_in_a_dict_are_matched_by_key(normal):
    def ends(x):
        return {"low": x.min(1), "high": x.max(1)}

    assert outcomes(lambda x: dict(reversed(ends(x).items())), normal, ends)[0].status == "ok"
    swapped = outcomes(lambda x: {"high": x.min(1), "low": x.max(1)}, normal, ends)
    assert "Output ['low'] is wrong" in swapped[0].reason


def test_a_step_within_the_rounding_of_halves_must_still_be_taken(normal):
    def step(w, g):
        return w - np.float16(1e-4) * g

    def halves(n):
        return [normal(n)[0].astype("f2") for _ in "wg"]

    assert "small step" in outcomes(lambda w, g: w + 0, halves, step)[0].reason


def test_with_no_reference_a_disagreement_lets_none_win(normal):
    result = wb.bench({"a": lambda x: x * 3, "b": twice}, normal, {"n": [4]})
    assert result.verdict == "No implementation was right."
    assert "Pass reference=" in result.entries[0].reason
    assert len(wb.bench({"a": lambda x: x.T, "b": twice}, normal, {"n": [4]}).failures) == 2
    assert not wb.bench({"a": lambda x: x * 2, "b": twice}, normal, {"n": [4]}).failures


def test_nothing_is_timed_where_the_reference_fails(normal):
    (entry,) = outcomes(twice, normal, lambda x: 1 / 0)
    assert (entry.status, "the reference failed" in entry.reason) == ("invalid", True)
    with pytest.raises(errors.VerificationError, match="nothing but NaN"):
        outcomes(twice, normal, lambda x: x * np.float32("nan"))


def test_an_interrupt_keeps_the_points_so_far(normal):
    def mine(x):
        if x.shape[1] == 3:
            raise KeyboardInterrupt
        return x * 2

    with pytest.warns(wb.WorkbenchWarning, match="Interrupted after 2 of 4 points"):
        result = wb.bench({"mine": mine}, normal, {"n": [1, 2, 3, 4]}, reference=twice)
    assert (len(result.entries), result.ended_early) == (2, True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"implementations": [twice]}, "a dict of functions"),
        ({"over": {"m": [1]}}, r"inputs\(m=1\)"),
        ({"over": {"n": 4}}, "needs a list"),
        ({"over": {"n": []}}, "no points"),
        ({"over": [{"n": 1}, {"m": 1}]}, "same axes"),
        ({"over": {"n": range(10**9)}}, "at most 10,000"),
        ({"reference": "twise"}, "Did you mean 'twice'"),
        ({"bytes": lambda n: -n}, "bytes must be a number from 0 up"),
        ({"cache": "warm"}, "cache must be"),
    ],
)
def test_bad_arguments_are_named(change, words):
    given = {"implementations": {"twice": twice}, "inputs": lambda n: (), "over": {"n": [1]}}
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.bench(**given | change)


@marked(gpu_only)
def test_a_fault_ends_it_and_keeps_the_points(device):
    code = """
import cupy, workbench as wb
wild = cupy.RawKernel('extern "C" __global__ void wild() { *(volatile int*)8 = 0; }', "wild")
def mine(x):
    return x * 2 if len(x) < 9 else wild((1,), (1,), ()) or x
make = lambda n: cupy.random.rand(n)
b = wb.bench({"mine": mine}, make, {"n": [8, 9, 7]}, reference=lambda x: x + x)
print(*b.to_frame().status, b.ended_early)
"""
    done = run_python(code)
    assert done.stdout.split() == ["ok", "crashed", "True"], done.stderr
