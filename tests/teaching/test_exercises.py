"""Questions, exercises and the marking of a launch."""

import re
from collections.abc import Callable

import numpy as np
import pytest
from sources import ROOT

import workbench as wb
from workbench import errors
from workbench.teaching import Exercise, Question, first_mistake

PAIR = Question((1, 2), why="Yes.", mistakes={(2, 1): "Swapped."}, hint="Count.", rtol=0.1)
MODE = Question("THREAD_LOCAL", why="Yes.", mistakes={"GLOBAL": "Too strict."})


@pytest.mark.parametrize(
    ("question", "answer", "status", "words"),
    [
        (PAIR, [1, 2.1], "right", "Yes."),
        (PAIR, np.array([1, 2]), "right", "Yes."),
        (PAIR, (2, 1), "wrong", "Swapped."),
        (PAIR, (1, 10**400), "wrong", "Count."),
        (PAIR, (1, "2"), "wrong", "Count."),
        (PAIR, (1, 2, 3), "wrong", "a tuple of 2 values"),
        (PAIR, (1, ...), "unanswered", "in place of"),
        (MODE, " thread_local", "right", "Yes."),
        (MODE, wb.CaptureMode.GLOBAL, "wrong", "Too strict."),
        (MODE, "other", "wrong", "Choose one of: 'global', 'thread_local'"),
        (MODE, {}, "wrong", "text in quotes"),
        (MODE, ..., "unanswered", "in place of"),
        (Question(False, why=""), 0, "wrong", "True or False"),
        (Question(4, why="Yes."), np.float32(4), "right", "Yes."),
    ],
)
def test_a_question(question, answer, status, words):
    feedback = question.check(answer)
    assert (feedback.status, bool(feedback)) == (status, status == "right")
    assert words in repr(feedback)


def test_a_teachers_slips_are_refused():
    with pytest.raises(errors.ArgumentValueError, match="among the mistakes"):
        Question(2, why="", mistakes={2.1: ""}, rtol=0.1)
    with pytest.raises(errors.ArgumentTypeError, match="a number"):
        Question(None, why="")
    with pytest.raises(errors.ArgumentTypeError, match="function"):
        Exercise("judge", why="")
    with pytest.raises(errors.ArgumentTypeError, match="as text, or None"):
        Exercise(lambda n: n == 4, why="").check(5)
    with pytest.raises(errors.ArgumentTypeError, match="a dict"):
        Question(2, why="", mistakes=[1])
    assert PAIR.check(1, 2)


def test_an_exercise_reports_errors_and_keeps_text_as_text():
    exercise = Exercise(lambda function: function(), why="Good.")
    assert exercise.check(lambda: None).text == "Good."
    assert exercise.check(...).status == "unanswered"
    page = exercise.check(lambda: "<script> and `a<b`")._repr_html_()
    assert "&lt;script&gt; and <code>a&lt;b</code>" in page


@pytest.mark.cpu
def test_a_launch_with_a_stray_access_is_never_run(cmd, xp):
    x, y = cmd.args["x"], cmd.args["y"]
    cmd.set_param_by_name("n", 1001)
    assert "out of bounds" in first_mistake(cmd, {"y": 2 * x})
    assert not y.any()
    cmd.set_param_by_name("n", 998)
    wrong, line = first_mistake(cmd, {"y": 2 * x}).split("\n")
    assert wrong.startswith("`y[998]` is 0.0, but should be 1996.0. Wrong elements: 2 of 1,000.")
    assert "y[i] += a * x[i];`" in line
    assert "Wrong elements: 997" in first_mistake(cmd, {"y": y})
    with pytest.raises(errors.UnknownNameError, match="'out'"):
        first_mistake(cmd, {"out": x})


@pytest.mark.cpu
def test_an_endless_loop_is_a_mistake_with_its_line():
    source = "__global__ void k(int* y, int step) {\n for (int i = 0; i < 9; i += step) *y += i; }"
    cmd = wb.kernel(source)[1](np.zeros(1, "i4"), 0, block_dim=1, device="cpu", record_cmd=True)
    mistake = first_mistake(cmd, {"y": 0}, timeout=0.2)
    assert ("never end" in mistake, "line 2" in mistake) == (True, True)


def area(sides):
    return sides["width"] * sides["hight"]


def no_result(sides):
    print(sides["width"] * sides["height"])


def all_sides(sides):
    return np.array(list(sides.values()))


def judge_area(function: Callable[..., float]):
    return None if abs(function({"width": 2, "height": 3}) - 6) < 1e-9 else "It should be 6."


@pytest.mark.parametrize(
    ("work", "words"),
    [
        ([area], "There is nothing named 'hight'"),
        ([area], '`return sides["width"] * sides["hight"]`'),
        ([no_result], "`no_result` gives no result. Does it lack a `return`?"),
        ([lambda sides: 1 / 0], "division by zero"),
        ([lambda sides: "6"], "Your function gives '6' (str), but should give one number."),
        ([all_sides], "`all_sides` gives a whole ndarray, but should give one number."),
        ([all_sides], "`return np.array(list(sides.values()))`"),
        ([lambda sides: np.array(7)], "It should be 6."),
        ([6], "takes a function"),
        ([], "takes 1 value (function), but you gave 0"),
        ([area, 1], "but you gave 2"),
    ],
)
def test_an_error_is_put_in_words(work, words):
    feedback = Exercise(judge_area, why="").check(*work)
    assert (feedback.status, words in feedback.text) == ("wrong", True)
    assert not re.search(r"(Key|Type|Attribute)Error", feedback.text)


@pytest.mark.parametrize(
    ("work", "words"),
    [(lambda sides: "6", "could not use what you gave it"), (no_result, "lack a `return`")],
)
def test_a_judge_with_no_annotation_still_gives_words(work, words):
    feedback = Exercise(lambda function: judge_area(function), why="").check(work)
    assert (feedback.status, words in feedback.text) == ("wrong", True)


@pytest.mark.cpu
def test_a_judge_that_checks_nothing_passes_nobody(cmd):
    def forgets_the_kernel(kernel):
        return first_mistake(cmd, {"y": 2 * cmd.args["x"]})

    def forgets_to_return(launch):
        first_mistake(launch, {"y": -launch.args["x"]})

    def only_prints(launch):
        if mistake := first_mistake(launch, {"y": -launch.args["x"]}):
            print(mistake)
        return None

    for judge in (lambda kernel: None, forgets_the_kernel):
        with pytest.raises(errors.ArgumentValueError, match="never uses its parameter 'kernel'"):
            Exercise(judge, why="")
    assert "should be -1.0" in Exercise(forgets_to_return, why="").check(cmd).text
    assert "should be -1.0" in Exercise(only_prints, why="").check(cmd).text
    assert "at least one" in Exercise(lambda c: first_mistake(c, {}), why="").check(cmd).text


def only_launches(kernel):
    y = np.zeros(4, "f4")
    wb.launch(kernel, 4, [y])
    if not np.allclose([abs(each) for each in y], 1):
        print("Wrong.")


def asserts(y):
    np.testing.assert_allclose(y, 1, err_msg="Wrong.")


def calls_one_that_asserts(y):
    asserts(y)


def test_a_judge_needs_a_way_to_fail_the_work():
    with pytest.raises(errors.ArgumentValueError, match="never returns a mistake"):
        Exercise(only_launches, why="")
    for judge in asserts, calls_one_that_asserts:
        exercise = Exercise(judge, why="")
        assert (bool(exercise.check(1)), "Wrong." in exercise.check(2).text) == (True, True)


@pytest.mark.cpu
def test_a_wrong_index_is_a_wrong_element_and_its_line():
    kernel = wb.kernel("__global__ void k(int* y) {\n  y[threadIdx.x] = blockIdx.x;\n}")
    cmd = kernel[2](np.zeros(8, "i4"), block_dim=4, device="cpu", record_cmd=True)
    assert first_mistake(cmd, {"y": np.arange(8) // 4}).split("\n") == [
        "`y[0]` is 1, but should be 0. Wrong elements: 8 of 8.",
        "Thread 0 of block 0 and thread 0 of block 1 both use element 0 of `y`, and at least one "
        "of them changes it.",
        "    2: `y[threadIdx.x] = blockIdx.x;`",
    ]


@pytest.mark.cpu
def test_a_renamed_parameter_is_named():
    example = wb.library["saxpy"]
    renamed = wb.kernel(re.sub(r"\ba\b", "alpha", example.source))
    with pytest.raises(errors.UnknownNameError, match="named 'a'. Its parameters are alpha, x"):
        example.expected(example.record(8, kernel=renamed, device="cpu"))


@pytest.mark.cpu
def test_the_manuals_example_runs_alone():
    manual = (ROOT / "docs" / "course.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S)
    exec(example, names := {})
    for ignoring in ("x[i]", "2 * x[i]", "-0.5f * x[i]", "a * i", "1 - y[i] + a * x[i]"):
        kernel = wb.kernel(names["right"].replace("a * x[i]", ignoring))
        assert "but should be" in names["write_saxpy"].check(kernel).text
