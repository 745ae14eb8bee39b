"""A right replay, one that is not deterministic and a wrong one, from stand-ins for the kernel."""

import numpy as np
import pytest

from workbench import errors
from workbench.lifting import verification


def summing(dtype, outputs, seed, scale=1):
    """Add up 64 numbers for each output, in a new order each time, as atomic additions do."""
    random = np.random.default_rng(seed)
    terms = np.random.default_rng(0).uniform(1, 2, (64, outputs)).astype(dtype) * dtype(scale)
    return lambda _: [np.cumsum(random.permutation(terms), 0, dtype)[-1].copy().view(np.uint8)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("outputs", [2, 5000])
@pytest.mark.parametrize("seed", range(5))
def test_a_sum_in_any_order_is_told_from_a_wrong_one(dtype, outputs, seed):
    replay, original = summing(dtype, outputs, seed), summing(dtype, outputs, 99)(None)
    assert not verification.is_deterministic(replay, [], original)
    with pytest.raises(errors.LiftError, match="other output"):
        verification.is_deterministic(summing(dtype, outputs, seed, scale=64), [], original)


def test_a_few_wrong_numbers_do_not_hide_among_those_that_vary():
    replay, original = summing(np.float32, 5000, 0), summing(np.float32, 5000, 99)(None)
    original[0].view(np.float32)[:3] = 0
    with pytest.raises(errors.LiftError):
        verification.is_deterministic(replay, [], original)


def test_a_deterministic_kernel_must_match_in_every_bit():
    right = [np.arange(7, dtype=np.uint8)]
    assert verification.is_deterministic(lambda _: right, [], right)
    with pytest.raises(errors.LiftError, match="in 1 byte"):
        verification.is_deterministic(lambda _: right, [], [right[0] | (right[0] == 6)])


def test_a_kernel_that_changed_nothing_shows_its_work_on_zeros():
    memory, parts = [np.array([1, 1, 2, 2, 9], np.uint8)], [(0, slice(0, 2)), (0, slice(2, 5))]

    def multiplying(by):
        return lambda given: [np.concatenate([given[0][:2], by * given[0][:2], given[0][4:]])]

    assert verification.rewrites_a_part(multiplying(2), memory, parts)
    assert not verification.rewrites_a_part(multiplying(3), memory, parts)
    assert not verification.rewrites_a_part(lambda given: given, memory, parts)
