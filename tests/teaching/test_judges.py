"""The lessons' checks take right work that is unlike the solution, and refuse near misses."""

import ctypes
import importlib
import math
import re
import sys

import pytest
from sources import ROOT

import workbench as wb
from workbench.formats.measurement_file import load

pytestmark = pytest.mark.cpu

LOOPS = "loops_and_images"
FETCH = "if (next < rows) __pipeline"
WAIT, WAIT_FOR_ALL = "__pipeline_wait_prior(1);", "__pipeline_wait_prior(0);"


@pytest.fixture
def lesson(monkeypatch):
    wb.set_device("cpu")
    monkeypatch.syspath_prepend(ROOT / "notebooks")
    return lambda name: importlib.import_module(f"course.checks.{name}")


def solution(name, kernel):
    (path,) = (ROOT / "notebooks" / "solutions").glob(f"??-{name.replace('_', '-')}.md")
    blocks = re.findall(r"%%cuda.*?\n(.*?)```", path.read_text(encoding="utf-8"), re.S)
    return next(block for block in blocks if f"void {kernel}(" in block)


@pytest.mark.parametrize(
    ("name", "exercise", "kernel", "edits", "words"),
    [
        ("blocks", "reverse", "reverse", {"n - 1 - i": "i"}, "Which element"),
        ("blocks", "reverse", "reverse", {"blockDim.x": "256"}, "any size"),
        ("blocks", "reverse", "reverse", {"if (i < n) ": ""}, "spare"),
        ("blocks", "reverse", "reverse", {"if (i < n)": "if (i < n && 2 * i != n - 1)"}, "middle"),
        (LOOPS, "volume", "label", {"blockDim.y": "blockDim.x"}, "✗"),
        ("packet", "adjoint", "cube", {"adj_y[i]": "adj_y[0]"}, "its own"),
        ("packet", "adjoint", "cube", {"+=": "="}, "Add to it"),
        (LOOPS, "loop", "count_up", {"blockDim.x": "64"}, "= 96"),
        (LOOPS, "loop", "count_up", {"x[i] += 1": "x[i] = 1"}, "✗"),
        (LOOPS, "loop", "count_up", {"for": "if (!blockIdx.x) for", "gridDim.x * ": ""}, "share"),
        (
            "pipelines",
            "waiting",
            "column_sums",
            {WAIT: f"if (next < rows) {WAIT} else {WAIT_FOR_ALL}"},
            "✓",
        ),
        (
            "pipelines",
            "waiting",
            "column_sums",
            {"prior(1)": "prior(next == rows)"},
            "nothing overlaps",
        ),
        ("pipelines", "waiting", "column_sums", {WAIT: WAIT_FOR_ALL}, "nothing overlaps"),
        ("pipelines", "waiting", "column_sums", {WAIT: "", FETCH: WAIT_FOR_ALL + FETCH}, "✓"),
        ("blocks", "differences", "differences", {"n - 1": "n"}, "out of bounds"),
        ("blocks", "differences", "differences", {"] = x": "] += x"}, "held before"),
        ("blocks", "differences", "differences", {"= x[i + 1]": "= (int)x[i + 1]"}, "fractions"),
        (
            "blocks",
            "differences",
            "differences",
            {"i < n - 1": "i > 0 && i < n", "x[i + 1] - x[i]": "x[i] - x[i - 1]", "t[i]": "t[i-1]"},
            "✓",
        ),
        ("blocks", "reverse", "reverse", {"x[n - 1 - i]": "n - i"}, "fractions"),
        ("shared_memory", "counting", "count_positive", {"> 0": ">= 1"}, "above zero"),
        ("shared_memory", "counting", "count_positive", {"> 0": ">= 0"}, "above zero"),
        ("profiles", "sums", "better_sums", {"float sum =": "int sum ="}, "fractions"),
        ("profiles", "sums", "better_sums", {"if (column >= n) return;": ""}, "spare threads"),
        (LOOPS, "mirror", "mirror", {" && y < height": ""}, "spare threads"),
        (
            "profiles",
            "sums",
            "better_sums",
            {"sums[column] = sum": "atomicAdd(sums + column, sum)"},
            "no atomic",
        ),
        (
            "project",
            "tiling",
            "my_tiled",
            {"Bs[k][x];\n        __syncthreads();": "Bs[k][x];"},
            "✗",
        ),
        ("project", "tiling", "my_tiled", {"Bs[k][x]": "B[(start + k) * n + column]"}, "only two"),
        ("tensor_cores", "product", "product", {"B[start * n + left]": "B[start + left]"}, "✗"),
        (
            "other_libraries",
            "fusing",
            "fused",
            {"fmaxf(2 * x[i] + y[i], 0)": "max(int(2 * x[i] + y[i]), 0)"},
            "✗",
        ),
    ],
)
def test_a_changed_solution(lesson, name, exercise, kernel, edits, words):
    source = solution(name, kernel)
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    work = wb.kernel(source, kernel, adjoint="cube_backward" if kernel == "cube" else None)
    assert words in repr(getattr(lesson(name), exercise).check(work))


def test_efficiency_must_heed_the_blocks_on_an_sm(lesson):
    check = lesson("warps").efficiency.check
    assert not check(lambda blocks, sms, _: blocks / (math.ceil(blocks / sms) * sms))
    assert check(lambda blocks, sms, n: blocks / (math.ceil(blocks / sms / n) * sms * n))
    assert check(lambda blocks, sms, n: round(blocks / (math.ceil(blocks / sms / n) * sms * n), 2))


@pytest.mark.parametrize(
    ("pick", "words"),
    [
        (lambda table: table.sort_values("share").iloc[-1], "a whole Series"),
        (lambda table: table["share"].max(), "the line's share"),
        (lambda table: table.sort_values("share").iloc[-1]["line"], "✓"),
    ],
)
def test_a_line_is_told_from_its_row_and_its_share(lesson, pick, words):
    assert words in repr(lesson("profiles").busiest.check(lambda profile: pick(profile.to_frame())))


def test_a_rule_may_return_nothing_for_false_but_not_always(lesson):
    def can_run(p):
        floats = p["BY"] * p["TM"] * (p["BK"] + 1) + p["BK"] * p["BX"] * p["TN"]
        if p["BX"] * p["BY"] <= 1024 and 4 * floats <= 48 * 1024:
            return True
        return None

    def forgetful(p):
        print(p)

    check = lesson("tuning").where.check
    assert (bool(check(can_run)), "lack a `return`" in check(forgetful).text) == (True, True)


def test_a_choice_is_judged_by_its_config(lesson):
    sweep = load(ROOT / "notebooks/course/measurements/whole_sgemm_sweep.json").result
    within, check = sweep.to_frame().query("registers <= 64"), lesson("tuning").choice.check
    assert check(sweep, within.sort_values("time").iloc[0][["BX", "BY", "TM", "TN", "BK"]])
    assert "times as fast" in check(sweep, within.min(numeric_only=True)).text
    assert "a trial's row" in check(sweep, within.time).text


@pytest.mark.parametrize(("registers", "words"), [(80, "✓"), (255, "only 1"), (0, "1 to 255")])
def test_a_budget_of_registers(lesson, registers, words):
    assert words in repr(lesson("occupancy").budget.check(registers))


def test_a_single_timed_run_is_refused_however_long_the_warm_up(lesson):
    def timed(launch, wait, clock):
        for _ in range(100):
            launch()
        wait()
        began = clock()
        launch()
        wait()
        return clock() - began

    assert "disturbed" in lesson("timing").timer.check(timed).text


def test_a_mirror_with_an_integer_for_a_float_is_told_so(lesson):
    class Spring(ctypes.Structure):
        _fields_ = (("axis", ctypes.c_byte), ("stiffness", ctypes.c_double), ("rest", ctypes.c_int))

    kernel = wb.kernel("""
        struct Spring { char axis; double stiffness; float rest; };
        __global__ void pull(Spring spring, const float* x, float* force) {}
    """)
    assert "each member's type" in lesson("packet").mirror.check(kernel, Spring).text


COPY_BACK = "cudaMemcpy(x, d_x, 6 * sizeof(int), cudaMemcpyDeviceToHost);"


@pytest.mark.skipif(sys.platform != "linux", reason="Whole programs need Linux.")
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (COPY_BACK, "", "copy that back"),
        (COPY_BACK, COPY_BACK.replace("6 * sizeof(int)", "sizeof(d_x)"), "sizeof of a pointer"),
        ("<<<1, 6>>>(d_x)", "<<<1, 6>>>(x)", "`negate<<<1, 6>>>(x);`"),
    ],
)
def test_a_first_programs_mistakes(lesson, old, new, words):
    source = solution("first_program", "negate")
    assert old in source
    feedback = lesson("first_program").copies.check(wb.run(source.replace(old, new), device="cpu"))
    assert (feedback.status, words in feedback.text) == ("wrong", True)
