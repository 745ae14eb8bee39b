"""The lessons' checks take right work that is unlike the solution, and refuse near misses."""

import ctypes
import importlib
import math
import re

import pytest
from sources import ROOT

import workbench as wb

pytestmark = pytest.mark.cpu

FETCH = "if (next < rows) __pipeline"
WAIT, WAIT_FOR_ALL = "__pipeline_wait_prior(1);", "__pipeline_wait_prior(0);"


@pytest.fixture
def lesson(monkeypatch):
    wb.set_device("cpu")
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    return lambda number: importlib.import_module(f"course.lesson{number:02}")


def solution(number, kernel):
    (path,) = (ROOT / "notebooks" / "solutions").glob(f"{number:02}-*.md")
    blocks = re.findall(r"%%cuda.*?\n(.*?)```", path.read_text(encoding="utf-8"), re.S)
    return next(block for block in blocks if f"void {kernel}(" in block)


@pytest.mark.parametrize(
    ("number", "exercise", "kernel", "edits", "words"),
    [
        (1, "reverse", "reverse", {"n - 1 - i": "i"}, "Which element"),
        (1, "reverse", "reverse", {"blockDim.x": "256"}, "any size of block"),
        (1, "reverse", "reverse", {"if (i < n) ": ""}, "tail"),
        (1, "reverse", "reverse", {"if (i < n)": "if (i < n && 2 * i != n - 1)"}, "middle"),
        (1, "volume", "label", {"blockDim.y": "blockDim.x"}, "✗"),
        (2, "adjoint", "cube", {"adj_y[i]": "adj_y[0]"}, "its own"),
        (2, "adjoint", "cube", {"+=": "="}, "Add to it"),
        (3, "loop", "count_up", {"blockDim.x": "64"}, "96 threads"),
        (3, "loop", "count_up", {"x[i] += 1": "x[i] = 1"}, "✗"),
        (3, "loop", "count_up", {"for": "if (!blockIdx.x) for", "gridDim.x * ": ""}, "share"),
        (9, "waiting", "column_sums", {WAIT: f"if (next < rows) {WAIT} else {WAIT_FOR_ALL}"}, "✓"),
        (9, "waiting", "column_sums", {"prior(1)": "prior(next == rows)"}, "nothing overlaps"),
        (9, "waiting", "column_sums", {WAIT: WAIT_FOR_ALL}, "nothing overlaps"),
        (9, "waiting", "column_sums", {WAIT: "", FETCH: WAIT_FOR_ALL + FETCH}, "✓"),
        (10, "fusing", "fused", {"fmaxf(2 * x[i] + y[i], 0)": "max(int(2 * x[i] + y[i]), 0)"}, "✗"),
    ],
)
def test_a_changed_solution(lesson, number, exercise, kernel, edits, words):
    source = solution(number, kernel)
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    work = wb.kernel(source, kernel, adjoint="cube_backward" if kernel == "cube" else None)
    assert words in repr(getattr(lesson(number), exercise).check(work))


def test_efficiency_must_heed_the_blocks_on_an_sm(lesson):
    check = lesson(3).efficiency.check
    assert not check(lambda blocks, sms, _: blocks / (math.ceil(blocks / sms) * sms))
    assert check(lambda blocks, sms, n: blocks / (math.ceil(blocks / sms / n) * sms * n))
    assert check(lambda blocks, sms, n: round(blocks / (math.ceil(blocks / sms / n) * sms * n), 2))


def test_a_single_timed_run_is_refused_however_long_the_warm_up(lesson):
    def timed(launch, wait, clock):
        for _ in range(100):
            launch()
        wait()
        began = clock()
        launch()
        wait()
        return clock() - began

    assert "disturbed" in lesson(7).timer.check(timed).text


def test_a_mirror_with_an_integer_for_a_float_is_told_so(lesson):
    class Spring(ctypes.Structure):
        _fields_ = (("axis", ctypes.c_byte), ("stiffness", ctypes.c_double), ("rest", ctypes.c_int))

    kernel = wb.kernel("""
        struct Spring { char axis; double stiffness; float rest; };
        __global__ void pull(Spring spring, const float* x, float* force) {}
    """)
    assert "each member's type" in lesson(2).mirror.check(kernel, Spring).text
