"""Which rows of a table passed. In each table here, later rows are faster."""

import io
import random
import re

import pandas as pd
import pytest

import workbench as wb
from workbench import errors


def text_of(column, marks):
    rows = (f"{64 << n},{9 - n},{mark}\n" for n, mark in enumerate(marks.split("|")))
    return f"B,time_ms,{column}\n{''.join(rows)}"


def statuses(sweep):
    return " ".join(trial.status for trial in sweep.trials)


@pytest.mark.parametrize(
    ("column", "marks", "expected"),
    [
        ("Status", "Pass.|FAILED|compile error|pruned", "ok invalid compile_error pruned"),
        ("allclose", "True|False", "ok wrong"),
        ("valid", "True|timeout|False", "ok timeout invalid"),
        ("is_valid", "1|0", "ok invalid"),
        ("Skipped", "No|Yes", "ok invalid"),
        ("returncode", "0|1", "ok invalid"),
        ("error", "no error|OOM", "ok invalid"),
        ("max_error", "0|0", "ok ok"),
        ("Prüfung", "ok|mismatch", "ok wrong"),
        ("correct,verified", "yes,yes|yes,no", "ok wrong"),
        ("error", "|", "ok ok"),
        ("note", "warm|", "ok ok"),
    ],
)
def test_plain_marks_need_no_option(load, column, marks, expected):
    text = text_of(column, marks)
    for sweep in (load(text.encode()), wb.load(pd.read_csv(io.StringIO(text)))):
        assert (statuses(sweep), sweep.warnings) == (expected, ())


@pytest.mark.parametrize(
    ("column", "marks", "ok", "expected"),
    [
        ("status", "1|1|0", 1, "ok ok invalid"),
        ("status", "0|0|1", 0, "ok ok invalid"),
        ("status", "0|0", 0, "ok ok"),
        ("error (%)", "0.1|35.5", "<1", "ok invalid"),
        ("info", "|cudaErrorIllegalAddress", "", "ok invalid"),
        ("Test", "✅|❌", "✅", "ok invalid"),
        ("max_error", "0|1e-6", "<1e-5", "ok ok"),
        ("result", "3.25|FAILED", 3.25, "ok invalid"),
        ("status", "ok|odd", "OK", "ok invalid"),
        ("status", "ok|timeout|", "ok", "ok timeout invalid"),
        ("valid", "yes|", True, "ok invalid"),
        ("valid", "WAHR|FALSCH", "WAHR", "ok invalid"),
        ("has_nan", "False|True", False, "ok invalid"),
        ("stimmt", "1|0", 1, "ok invalid"),
        ("cached", "True|False", [True, False], "ok ok"),
        ("error", "|out of memory", "", "ok invalid"),
        ("returncode", "0|-11", 0, "ok invalid"),
        ("max_abs_diff", "1e-6|0.004|0.9", "<0.01", "ok ok invalid"),
        ("max_err", "1e-6|nan", "<0.01", "ok invalid"),
        ("note", "|wrong result", "", "ok invalid"),
    ],
)
def test_other_marks_are_refused_until_the_options_settle_them(load, column, marks, ok, expected):
    text = text_of(column, marks)
    with pytest.raises(errors.FormatError, match=rf"row \d .*status='{re.escape(column)}' and ok="):
        load(text.encode())
    assert statuses(load(text.encode(), status=column.upper(), ok=ok)) == expected


@pytest.mark.parametrize("time", ["", "inf", -1, 1e20, "NaN", "n/a", "error"])
def test_a_row_with_no_time_fails_whatever_its_mark(load, time):
    sweep = load(f"B,time_ms,error\n1,{time},out of memory\n2,5,\n".encode())
    assert (statuses(sweep), bool(sweep.trials[0].reason)) == ("invalid ok", True)


def test_a_failure_in_place_of_a_time_keeps_its_kind_and_its_reason(load):
    sweep = load(b"B,ms,reason\n1,CompilationFailedConfig,\n2,timeout,Too slow.\n3,1,\n")
    assert (statuses(sweep), sweep.trials[1].reason) == ("compile_error timeout ok", "Too slow.")


def test_a_plain_column_still_counts_beside_the_chosen_one(load):
    data = text_of("status,correct", "1,yes|1,no|0,yes").encode()
    assert statuses(load(data, status="status", ok=1)) == "ok wrong invalid"


def test_settling_one_column_does_not_hide_another(load):
    data = text_of("cached,status", "yes,1|no,1|no,0").encode()
    with pytest.raises(errors.FormatError, match="under 'status'.*same goes for 'cached'"):
        load(data)
    with pytest.raises(errors.FormatError, match="under 'status'"):
        load(data, status="cached", ok=["yes", "no"])
    assert statuses(load(data, status="status", ok=1)) == "ok ok invalid"


def test_a_setting_is_no_mark(load):
    sweep = load(b"B,valid,ms\n1,True,2\n1,False,1\n", parameters=["B", "valid"])
    assert statuses(sweep) == "ok ok"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ok": 1}, "needs status="),
        ({"status": "statu", "ok": 1}, "Did you mean 'status'"),
        ({"status": "status", "ok": "yes"}, "out of 1, 0"),
        ({"status": "status"}, "ok= with what passes"),
        ({"status": 2}, "a column's name"),
    ],
)
def test_options_that_settle_nothing_are_refused(load, options, message):
    with pytest.raises(errors.WorkbenchError, match=message):
        load(text_of("status", "1|0").encode(), **options)


def test_a_failed_row_never_wins_however_it_is_marked(load):
    rng, outcomes = random.Random(0), set()
    positive = ["status", "correct", "check", "result", "works", "Test", "is_close", "OK?"]
    negative = ["status", "failed", "exit", "broken", "num_errors"]
    for _ in range(200):
        name, (good, bad) = rng.choice(
            [
                (
                    rng.choice(positive),
                    rng.choice([(1, 0), (True, False), ("y", "n"), ("PASS", ""), ("ok", "bad")]),
                ),
                (
                    rng.choice(negative),
                    rng.choice([(0, 1), (False, True), ("no", "yes"), ("", "FAIL")]),
                ),
            ]
        )
        frame = pd.DataFrame({"B": [64, 128, 256], "ms": [3, 2, 1], name: [good, good, bad]})
        text = frame[rng.sample(list(frame), 3)].to_csv(index=False, sep=rng.choice(",;\t"))
        try:
            outcomes.add(load(text.encode()).best.config.kwargs["B"])
        except errors.FormatError:
            outcomes.add("refused")
            sweep = load(text.encode(), status=name, ok=good, parameters="B")
            assert sweep.best.config == wb.Config({"B": 128})
    assert outcomes == {128, "refused"}
