import random
import re

import pytest

import workbench as wb
from workbench.model.results.sweep import config_label
from workbench.views.filters import matching
from workbench.views.sweep_data import SweepData
from workbench.views.trial_tables import trial_table


def table_of(**values):
    def trial(number, config):
        facts = {"block": (16, 16 >> number % 2, 1), "occupancy": 0.35 * (1 + number % 2)}
        return wb.Trial(config, "ok", samples=(1e-3 * max(number, 1),) * 3, **facts)

    trials = [trial(*each) for each in enumerate(wb.Space(**values))]
    trials.append(wb.Trial(wb.Config(), "invalid", "Too large, by 2 x 3."))
    return trial_table(SweepData(wb.Sweep(tuple(trials), "k", "A GPU", False, "", "")))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("tie", [1]),
        ("status=best", [0]),
        ("status=ok", [0, 1, 2, 3]),
        ("status!=ok", [4]),
        ("status != tie,best", [2, 3, 4]),
        ("block=16x16", [0, 2]),
        ("block = 16 × 8 A>1", [1, 3]),
        ("block=256", [0, 2]),
        ("A=1, 3", [0, 2]),
        ("occupancy>=35% occupancy<=35%", [0, 2]),
        ("time<=2000us time>1ms", [2]),
        ('"large, by 2 x 3"', [4]),
        ("a=", [0, 1, 2, 3, 4]),
    ],
)
def test_a_filter_finds_what_the_table_shows(text, rows):
    assert list(matching(table_of(A=[1, 2, 3, 4]), text)) == rows


def test_any_filter_is_applied_or_refused_by_name():
    pieces = [*'<>=!", x×%.e-', "time", "A", "block", "status", "1", "2ms", "9" * 5000, "²"]
    chance, table, applied = random.Random(0), table_of(A=[1, "b", (1, 2), None, 2.5]), 0
    for _ in range(3000):
        try:
            matching(table, "".join(chance.choices(pieces, k=chance.randint(1, 6))))
            applied += 1
        except wb.WorkbenchError:
            continue
    assert applied > 1000


def test_many_long_parameters_do_not_push_the_results_out_of_sight():
    short, long = table_of(A=[1, 2]), table_of(**{f"BLOCK_SIZE_{n}": [1, 2] for n in "MNK"})
    assert [table.columns[1].name for table in (short, long)] == ["A", "time"]


def test_a_float_setting_is_shown_and_filtered_without_its_last_digits():
    table = table_of(F=[3 * 0.0001, 0.5])
    assert table.columns[1].text(0) == "0.0003"
    assert table.frame().F[0] == 3 * 0.0001
    for text in ("F=0.0003", "F<=0.0003", "F=0.00030000000000000003"):
        assert list(matching(table, text)) == [0]


@pytest.fixture
def gemm():
    def trial(config):
        tm, tn, kind = config.kwargs.values()
        if (tm, tn) == (4, 4):
            return wb.Trial(config, "wrong" if kind == "float" else "crashed", "No.")
        return wb.Trial(config, "ok", reported_time=1 / (tm * tn), metrics={"GB/s": 10.0 * tm * tn})

    space = wb.Space(TM=[4, 8], TN=[4, 8], T=["float", "unsigned int"])
    return wb.Sweep(tuple(map(trial, space)), "k", "A GPU", False, "", "")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("TM=8, TN=8", 2),
        ("TM=8,TN=4,8", 4),
        ("TM=8 and TN=8", 2),
        ("tm == 8 && TN = 4; T=float", 1),
        ("GB/s>600", 2),
        ("vs best > 1.5", 4),
        ("status=failed", 2),
        ("status!=failed", 6),
        ("status=passed T=unsigned int", 3),
        ("T=unsigned int, float, TM=8", 4),
        ("time < 20 ms", 2),
        ("time=15.6ms", 2),
        ("T='float' T!='unsigned int'", 4),
        ("vs best<1.1×", 2),
    ],
)
def test_every_term_of_a_filter_counts(gemm, text, number):
    assert len(matching(trial_table(SweepData(gemm)), text)) == number


def test_a_config_as_it_is_printed_is_a_filter_for_that_config(gemm):
    data = SweepData(gemm)
    for row, trial in enumerate(data.trials):
        assert matching(trial_table(data), config_label(trial.config, data.names)) == [row]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TM=8 or TN=8", "Cannot read 'or'"),
        ("not wrong", "Cannot read 'not'"),
        ("TM=8 | TN=8", "Cannot read '|'"),
        ("TM=8&TN>4=", "needs one number"),
        ("4<TM<16", "no column '4'"),
        ("MB/s>1", "no column 'MB/s'"),
        ("status=broken", "It is one of: passed, failed"),
        ("TM=1,024", "Commas separate values"),
        ("TM>4,8", "needs one number"),
        ("TM=[4,8]", "Cannot read '[4'"),
        ("TM=4|8", "Cannot read '4|8'"),
        ("TM!=abc", "Cannot read 'abc'"),
        ("TM=4 8", "Put a comma before 8"),
        ("uncertainty>50", "Write 50%"),
    ],
)
def test_a_filter_that_cannot_be_read_is_an_error(gemm, text, message):
    with pytest.raises(wb.WorkbenchError, match=re.escape(message)):
        matching(trial_table(SweepData(gemm)), text)
