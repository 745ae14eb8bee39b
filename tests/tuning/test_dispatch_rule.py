"""The rule and the formulas of a dispatch, from made-up times."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest

from workbench.analysis.size_formulas import formula_for
from workbench.model.results.dispatch import Span
from workbench.tuning.dispatch import other_sizes
from workbench.tuning.dispatch.rule import RuleFitter, best_sets

SIZES = [64, 128, 256, 512, 1024]


def fitted(costs, sizes=SIZES):
    table = np.array([[each(n) for each in costs] for n in sizes], float)
    fitter = RuleFitter([{"n": n} for n in sizes], table, np.ones(len(sizes)), {"n": SIZES})
    return [(leaf.region["n"], leaf.column) for leaf in fitter.fit({"n": Span(64, 1024)})]


def test_a_compromise_gives_way_to_two_specialists():
    costs = np.log([[1.2, 1, 2, 1], [1.2, 2, 1, 2.001]])
    sets = best_sets(costs, np.ones(2), 5)
    assert [sorted(each) for each, _ in sets] == [[0], [1, 2]]
    assert [math.exp(each) for _, each in sets] == pytest.approx([1.2, 1])


def test_a_range_ends_where_its_config_was_last_right_and_noise_makes_no_line():
    fits = lambda n: 0 if n <= 256 else np.inf  # noqa: E731
    assert fitted([fits, lambda n: 0.5]) == [(Span(64, 256), 0), (Span(257, 1024), 1)]
    assert len(fitted([lambda n: 0.004 * (n == 256), lambda n: 0.004 * (n != 256)])) == 1


@pytest.mark.parametrize("seed", range(30))
def test_each_size_gets_its_best_and_neighbours_differ(seed):
    costs = np.random.default_rng(seed).integers(0, 9, (3, 1025))
    rule = fitted([each.__getitem__ for each in costs])
    assert all(a[1] != b[1] and a[0].high + 1 == b[0].low for a, b in pairwise(rule))
    assert all(costs[c, n] == costs[:, n].min() for s, c in rule for n in SIZES if s.has(n))


def test_a_config_that_needs_multiples_gets_only_the_safest():
    rule = fitted([lambda n: np.inf if n % 4 else 0, lambda n: 0.5], [*SIZES, 1021])
    assert all(column == 1 for span, column in rule if span.has(1021) or span.has(1022))
    assert all(column == 0 for span, column in rule if span.has(256))


def test_the_edges_of_a_region_are_in_it():
    region = other_sizes.tightened({"m": Span(65, 1024, 16), "n": Span(64, 256, 1, 64)})
    points = other_sizes.edges(region)
    assert {"m": 80, "n": 255} in points
    assert all(region[axis].has(each[axis]) for each in points for axis in each)
    assert (points[-1]["m"] % 32, points[-1]["n"] % 2) == (16, 1)
    assert other_sizes.tightened({"n": Span(65, 70, 16)}) is None


@pytest.mark.parametrize(
    "size",
    [
        lambda m, n: 7,
        lambda m, n: -(-m * n // 192),
        lambda m, n: -(-1000 * n // 96),
        lambda m, n: -(-m // 96) * -(-n // 128),
        lambda m, n: min(-(-n // 96), 20),
        lambda m, n: 4 * max(1 << (n - 1).bit_length(), 256),
        lambda m, n: n // 4,
        lambda m, n: n % 96 == 0,
    ],
)
def test_a_formula_holds_at_other_sizes(size):
    rng = random.Random(0)
    points = [{"m": rng.randint(1, 4000), "n": rng.randint(1, 4000)} for _ in range(300)]
    seen = [*points[:20], {"m": 64, "n": 96}, {"m": 64, "n": 97}]
    formula = formula_for(seen, [size(**each) for each in seen], [96, 1000, 2])
    helpers = {
        "cdiv": lambda a, b: -(-a // b),
        "next_power_of_2": lambda a: 1 << (a - 1).bit_length(),
    }
    code = formula.code({"m": "m", "n": "n"}, True)
    assert all(size(**x) == formula.at(x) == eval(code, helpers, x) for x in points), code


def test_no_formula_is_made_up():
    assert formula_for([{"n": n} for n in SIZES], [3, 1, 4, 1, 5]) is None
