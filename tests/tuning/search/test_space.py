import itertools

import numpy as np
import pytest

from workbench import errors
from workbench.model.launch.config import Config
from workbench.tuning.search.space import Space


def test_rows_are_the_accepted_combinations_in_order():
    space = Space(A=[2, 1], num_warps=[4, 8], where=lambda p: p["A"] * p["num_warps"] > 4)
    assert [tuple(row.values()) for row in space.rows()] == [(2, 4), (2, 8), (1, 8)]
    assert (len(space), space.unfiltered_size) == (3, 4)
    assert next(iter(space)) == Config({"A": 2}, num_warps=4)


def test_values_are_distinct_by_type_and_a_lone_one_is_a_list_of_one():
    space = Space(A=[1, np.int64(1), 1.0, True], T="float")
    assert [repr(config.kwargs["A"]) for config in space] == ["1", "1.0", "True"]
    assert {config.kwargs["T"] for config in space} == {"float"}


def test_where_cannot_change_a_row():
    assert list(Space(A=[1], where=lambda p: p.pop("A")).rows()) == [{"A": 1}]


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"A": itertools.count()}, errors.ArgumentValueError, "between 1 and 100,000"),
        ({"A": [1], "where": "A > 1"}, errors.ArgumentTypeError, "function of a dict"),
        ({"TILE": [1], "where": lambda p: p["tile"]}, errors.UnknownNameError, "mean 'TILE'"),
        ({"num_warps": [0]}, errors.ArgumentValueError, "at least 1"),
    ],
)
def test_bad_input_is_named(values, error, message):
    with pytest.raises(error, match=message):
        list(Space(**values))
