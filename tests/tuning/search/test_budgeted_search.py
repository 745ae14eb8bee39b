import doctest
import math
import random
import statistics
from collections import deque

import pytest

from workbench import errors
from workbench.model.launch.config import Config
from workbench.tuning.search import budgeted_search as module
from workbench.tuning.search import candidates
from workbench.tuning.search.budgeted_search import BudgetedSearch
from workbench.tuning.search.space import Space

TWELVE = dict.fromkeys("ABCDEFGHIJKL", range(10))


def hook(meta):
    pass


def other_hook(meta):
    pass


def noise(config):
    value = random.Random(repr(config.kwargs)).random()
    return math.nan if value < 0.3 else value


def bowl(config):
    return 1 + sum(abs(value - 6) for value in config.kwargs.values())


def run(search, cost=noise):
    return search.run(cost)


@pytest.fixture(params=["listed", "sampled"])
def listed_or_sampled(request, monkeypatch):
    """Runs a test once more with small spaces sampled, as those too large to list are."""
    if request.param == "sampled":
        monkeypatch.setattr(candidates, "MAX_LISTED", 1)
        monkeypatch.setattr(candidates, "MAX_MISSES", 20)


@pytest.mark.parametrize("seed", range(12))
def test_a_large_budget_covers_any_space_exactly(listed_or_sampled, seed):
    rng = random.Random(seed)
    kinds = [
        [64, 1, 24, 8],
        [0.5, -2.0, math.inf, math.nan],
        [True, 1, 1.0, None],
        ["b", "a", ""],
        [(8, 4), (4, 8), (3, "x")],
        [(), (1,), "auto", 10**400, 7],
        [()],
    ]
    values = {name: rng.choice(kinds) for name in "ABC"}
    values |= rng.choice([{"pre_hook": [hook, None, other_hook]}, {"num_warps": [4, None]}])
    where = rng.choice([None, lambda p: random.Random(repr([p["A"], p["B"]])).random() < 0.8])
    space, base = Space(where, **values), Config({"A": 5, "Z": 1}, num_warps=2)
    wanted = {base.replace(**row) for row in space.rows()}
    search = BudgetedSearch(space, 10**6, seed, base)
    tried = run(search)
    assert (len(tried), search.total, set(tried)) == (len(wanted), len(wanted), wanted)
    assert all(config in search for config in tried)


def test_a_list_is_used_as_it_is_and_may_mix_keys():
    configs = [Config({"A": n}) for n in range(20)] + [Config({"B": n, "A": None}) for n in (1, 2)]
    configs += [Config(), Config(num_warps=4), Config(pre_hook=hook)]
    search = BudgetedSearch(configs * 2, 99, 0, base=Config({"Z": 1}))
    assert search.total == len(configs)
    assert sorted(map(repr, run(search))) == sorted(map(repr, configs))


@pytest.mark.parametrize("configs", [Space(), [Config()]])
def test_a_lone_config_without_settings(configs):
    assert run(BudgetedSearch(configs, 5)) == [Config()]


def test_membership(listed_or_sampled):
    space = Space(A=[1, 2, 3], B=[1, 2], where=lambda p: p["A"] != 3)
    search = BudgetedSearch(space, 5, base=Config({"Z": 0}))
    member = Config({"A": 1, "B": 2, "Z": 0})
    others = [member.replace(**change) for change in ({"A": 3}, {"A": 1.0}, {"Z": 1}, {"Y": 1})]
    assert member in search
    others += [member.replace(num_warps=4), Config({"A": 1})]
    assert not any(config in search for config in others)
    with pytest.raises(errors.ArgumentValueError, match="not in the space"):
        search.tell(others[0], 1.0)


def test_a_seed_fixes_the_sequence_whatever_the_order_of_values(listed_or_sampled):
    def sequence(values, seed):
        return run(BudgetedSearch(Space(A=values, B=values, C=values), 40, seed))

    assert sequence(range(9), 1) == sequence(range(8, -1, -1), 1) != sequence(range(9), 2)


@pytest.mark.parametrize("saved", [3, 30, 60])
def test_saved_trials_count_and_are_not_asked_again(listed_or_sampled, saved):
    space = Space(A=range(10), B=range(10))
    before, search = run(BudgetedSearch(space, saved, 0)), BudgetedSearch(space, 50, 0)
    for config in before * 2:
        search.tell(config, noise(config))
    after = run(search)
    assert len({*before, *after}) == saved + len(after) == max(50, saved)


def test_results_may_come_in_any_order():
    search, rng = BudgetedSearch(Space(**TWELVE), 150, 0), random.Random(0)
    tried, waiting = set(), []
    while waiting := [*waiting, *iter(search.ask, None)]:
        tried.add(config := waiting.pop(rng.randrange(len(waiting))))
        search.tell(config, bowl(config))
    assert len(tried) == 150
    assert min(map(bowl, tried)) < 12


def test_several_configs_are_outstanding_and_the_model_stays_small():
    search, outstanding, waiting = BudgetedSearch(Space(**TWELVE), 700, 0), [], deque()
    for _ in range(700):
        waiting.extend(iter(search.ask, None))
        outstanding.append(len(waiting))
        search.tell(waiting[0], noise(waiting.popleft()))
    assert (outstanding[0], min(outstanding[:-3]), max(outstanding)) == (12, 4, 16)
    assert len(search._batch._tried) < 1.5 * module.MAX_TRAINING_ROWS


@pytest.mark.parametrize("time", [math.nan, math.inf, 0.0, 1.0])
def test_uninformative_results_do_not_stop_it(time):
    assert len(set(run(BudgetedSearch(Space(**TWELVE), 40, 0), lambda config: time))) == 40


def test_it_learns_to_avoid_failures(listed_or_sampled):
    def cost(config):
        return (
            math.nan
            if config.kwargs["A"] > 2 or config.kwargs["T"] == "x"
            else bowl(config.replace(T=6))
        )

    space = Space(A=range(10), B=range(10), C=range(10), D=range(10), T=["x", "y", "z"])
    times = [
        cost(config)
        for seed in range(3)
        for config in run(BudgetedSearch(space, 60, seed), cost)[30:]
    ]
    # Four in five of the space fail.
    assert statistics.fmean(map(math.isnan, times)) < 0.4


def test_it_improves_in_a_space_too_large_to_list():
    space = Space(**TWELVE, where=lambda p: p["A"] <= p["B"])
    tried = run(BudgetedSearch(space, 200, 0), bowl)
    # Of 200 random rows, the best is near 17.
    assert min(map(bowl, tried)) <= 6
    assert all(config.kwargs["A"] <= config.kwargs["B"] for config in tried)


def test_it_converges_along_long_axes():
    def cost(config):
        return 1 + abs(config.kwargs["A"] - 12_345) + abs(config.kwargs["B"] - 777)

    assert (
        min(map(cost, run(BudgetedSearch(Space(A=range(20_000), B=range(20_000)), 150, 0), cost)))
        < 200
    )


@pytest.mark.parametrize(
    "where",
    [
        lambda p: all(p[a] + p[b] == 16 for a, b in ("AB", "CD", "EF", "GH", "IJ")),
        lambda p: sum(p.values()) <= 8,
    ],
)
def test_a_where_that_accepts_under_one_row_in_a_million(where, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_MISSES", 3000)
    tried = run(BudgetedSearch(Space(**TWELVE, where=where), 60, 0))
    assert len(set(tried)) == 60
    assert all(where(config.kwargs) for config in tried)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((Space(A=[1]), 0), errors.ArgumentValueError, "budget must be at least 1"),
        ((Space(A=[1]), 2.5), errors.ArgumentTypeError, "budget must be an integer"),
        ((Space(A=[1]), 1, -1), errors.ArgumentValueError, "seed must be at least 0"),
        ((Space(A=[1]), 1, "x"), errors.ArgumentTypeError, "seed must be an integer"),
        (([], 1), errors.ArgumentValueError, "no configs"),
        (({"A": [1]}, 1), errors.ArgumentTypeError, "wb.Space or a list"),
        (([{"A": 1}], 1), errors.ArgumentTypeError, "wb.Config"),
        (
            (Space(lambda p: False, A=[1]), 1),
            errors.ArgumentValueError,
            "`where` rejects every config",
        ),
        (
            (Space(lambda p: p["A"] > 9, **TWELVE), 1),
            errors.ArgumentValueError,
            "rejects every config",
        ),
        ((Space(lambda p: p["Z"], **TWELVE), 1), errors.UnknownNameError, "reads 'Z'"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        BudgetedSearch(*arguments)


def test_the_docstring_example():
    assert doctest.testmod(module) == (0, 3)
