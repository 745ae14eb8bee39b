import functools
import threading
from collections import deque

import numpy as np
import pytest
from sources import run_python

from workbench.support.user_functions import digest, digest_with_data

FORMS = {
    "plain": "def f(m): return {} * m",
    "helper": "def g(m): return {} * m\ndef f(m): return [g(x) + f(x) for x in m]",
    "default": "def f(m, k={}): return k * m",
    "partial": "f = functools.partial(lambda m, k: k * m, k={})",
    "decorated": "def outer(g): return functools.wraps(g)(lambda m: g(m))\nf = outer(lambda m: {})",
    "object": "class F:\n def __call__(self, m): return {} * m\nf = F()",
    "method": "class F:\n def go(self, m): return {} * m\nf = F().go",
}
VARIABLES = {
    "global": "k = {}\ndef f(m): return k * m",
    "closure": "f = (lambda k: lambda m: k * m)({})",
    "attribute": "class F:\n def __call__(self, m): return self.k\nf = F(); f.k = {}",
}


def digests(form, variables):
    found = []
    for number in (2, 2, 3):
        names = {"functools": functools, "__name__": "cell"}
        exec(form.format(number), names)
        found.append(digest(names["f"], variables))
    return found


@pytest.mark.parametrize("name", [*FORMS, *VARIABLES])
@pytest.mark.parametrize("variables", [False, True])
def test_an_edit_changes_the_digest_and_a_rerun_does_not(name, variables):
    first, rerun, edited = digests((FORMS | VARIABLES)[name], variables)
    assert first == rerun
    assert (first != edited) == (variables or name in FORMS)


def test_it_is_the_same_in_any_process():
    code = """import numpy, workbench.support.user_functions as f
print(f.digest(lambda m, y=numpy.ones(3), o=object(): m in {"a", "b", "c"}, True))"""
    (only,) = {run_python(code, PYTHONHASHSEED=seed).stdout for seed in "12"}
    assert len(only.strip()) == 64


class Model:
    __slots__ = ("weights",)
    bias = np.zeros(2000)

    def forward(self):
        return SHIFT + self.bias + self.weights[0]


SHIFT = np.zeros(2000)


def test_the_data_that_a_function_reaches_is_in_its_digest():
    model = Model()
    model.weights = deque([np.zeros(2000)])

    def hashed():
        contents = lambda value: value.tobytes().hex() if type(value) is np.ndarray else None  # noqa: E731
        return digest_with_data(lambda meta: model.forward(), contents)

    seen = {hashed(), hashed()}
    for array in (SHIFT, Model.bias, model.weights[0]):
        array[1000] += 1
        seen.add(hashed())
    assert (len(seen), None in seen) == (4, False)
    model.weights.append(threading.Lock())
    assert hashed() is None
