import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench import errors
from workbench.model.launch.config import as_config


def test_all_kwargs_has_every_field_but_the_hook():
    config = wb.Config({"A": 1}, 8, 2, 4, 64, print, "k.ptx")
    assert config.all_kwargs() == {
        "A": 1,
        "num_warps": 8,
        "num_stages": 2,
        "num_ctas": 4,
        "maxnreg": 64,
        "ir_override": "k.ptx",
    }
    assert (config.pre_hook, pickle.loads(pickle.dumps(config))) == (print, config)


def test_equality_ignores_order_but_not_meaning():
    assert len({wb.Config({"A": 1, "B": 2}), wb.Config({"B": np.int64(2), "A": 1})}) == 1
    assert len({wb.Config({"A": value}) for value in (1, 1.0, True)}) == 3
    assert wb.Config({}) != wb.Config({}, num_warps=4)
    assert pickle.loads(pickle.dumps(wb.Config({}))) == wb.Config({})


def test_nothing_can_change_a_config():
    kwargs = {"A": 1}
    config = wb.Config(kwargs)
    kwargs["A"] = 2
    config.all_kwargs()["A"] = 3
    with pytest.raises(AttributeError, match="replace"):
        config.num_warps = 8
    with pytest.raises(TypeError):
        config.kwargs["A"] = 4
    assert config.replace(num_warps=2, B=5) == wb.Config({"A": 1, "B": 5}, num_warps=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_warps": 0}, "num_warps must be at least 1"),
        ({"maxnreg": 32.0}, "maxnreg must be an integer"),
        ({"pre_hook": 1}, "function of meta"),
        ({"kwargs": {"A": [1, 2]}}, "wb.Space"),
        ({"kwargs": {"num_warps": 2}}, "is a Config field"),
        ({"kwargs": {"A B": 2}}, "identifiers"),
    ],
)
def test_bad_fields_are_named(arguments, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.Config(**arguments)


def test_a_config_shaped_like_tritons_is_accepted():
    theirs = SimpleNamespace(kwargs={"A": 1}, num_warps=4, num_stages=3, num_ctas=2, maxnreg=None)
    assert as_config(theirs) == wb.Config({"A": 1}, num_warps=4, num_ctas=2)
    with pytest.raises(errors.ArgumentTypeError, match="wb.Config"):
        as_config({"A": 1})


@pytest.mark.gpu
def test_tritons_own_config_is_accepted():
    theirs = pytest.importorskip("triton").Config({"A": 1}, num_stages=2, maxnreg=64)
    assert as_config(theirs).all_kwargs() == theirs.all_kwargs()


def test_a_space_is_lazy():
    huge = wb.Space(A=range(10**4), B=range(10**4), num_warps=[2, 2])
    assert (len(huge), next(iter(huge))) == (10**8, wb.Config({"A": 0, "B": 0}, num_warps=2))
    with pytest.raises(errors.ArgumentValueError, match="'A' needs"):
        wb.Space(A=[])


@pytest.mark.parametrize("name", [name for name in errors.__all__ if name.endswith("Error")])
def test_errors_are_ours_and_can_be_pickled(name):
    error = pickle.loads(pickle.dumps(getattr(errors, name)("the cause")))
    assert (isinstance(error, wb.WorkbenchError), str(error)) == (True, "the cause")
