"""CSV files and DataFrames."""

import csv
import gzip
import io
import math
import random
from dataclasses import replace
from decimal import Decimal

import pandas as pd
import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats.importers.tables import parsing
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Trial

PLAIN = "B,kind,time_ms,GB/s\n32,a,1.5,10.25\n1024,b,0.25,60\n"


@pytest.fixture
def table(load):
    return lambda text, **options: load(text.encode() if isinstance(text, str) else text, **options)


def outline(sweep):
    times = (None if math.isnan(t.time) else float(f"{t.time:.9g}") for t in sweep.trials)
    return [(t.config, t.status, time) for t, time in zip(sweep.trials, times, strict=True)]


def test_a_plain_table(table):
    sweep = table(PLAIN)
    assert (sweep.best.config, sweep.best.time) == (Config({"B": 1024, "kind": "b"}), 0.25e-3)
    assert (sweep.best.metrics, sweep.warnings) == ({"GB/s": 60}, ())
    assert "Ties are unknown" in repr(sweep)


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + PLAIN.replace(",", ";").replace(".", ","),
        "Kernel time, run 3, on an A100, today\nSize,1024\n\n" + PLAIN.replace("\n", "\n,,,\n"),
        "[run 3] Times in ms,,,\n" + PLAIN,
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", " | ").replace("\n", "\r"),
        PLAIN.replace("1024", '"1,024"').replace("time_ms", '"TIME\n[MS]"'),
        PLAIN.replace(",", "\t").encode("utf-16"),
        gzip.compress(PLAIN.encode("utf-8-sig")),
        PLAIN.replace(",", ";")
        .replace("time_ms", "Time (µs)")
        .replace("1.5", "1500")
        .replace("0.25;", "250;")
        .encode("cp1252"),
        PLAIN.rstrip(),
        PLAIN.replace("\n1024", "\nB,kind,time_ms,GB/s\n1024"),
        ",B,kind,time (µs),\n0,32,a,1500,\n1,1024,b,250,\n",
        "B,kind,time\n32,a,1.5 ms\n1024,b,250us\n",
        "kind,B,Latency (s)\na,32,1.5E-03\nb,1024,.00025\n",
        "B,kind,compile_time_s,min_ms,meanMs,std_ms\n32,a,1,1,1.5,1\n1024,b,1,1,0.25,1\n",
    ],
    ids=range(15),
)
def test_as_people_save_it(table, text):
    assert outline(table(text)) == outline(table(PLAIN))


@pytest.mark.parametrize(
    ("text", "option", "time"),
    [
        ("B,time\n1,2\n", {"unit": "µs"}, 2e-6),
        ("B,cpu_ms,gpu_ms\n1,9,2\n", {"time": "GPU_ms"}, 2e-3),
        ("B,ms,ms\n1,9,2\n", {"time": "ms #3"}, 2e-3),
        ('B,time_ns\n1,"2,000"\n', {"decimal": "."}, 2e-6),
        ("B\ttime_ms\n1\t2,000\n", {"decimal": ","}, 2e-3),
        ("B;time_ms\n1;2.000\n", {"decimal": ","}, 2.0),
        ("B;time_ms\n1;2,000\n2;950\n", {"decimal": ","}, 2e-3),
        ("B,tokens_s\n1,2\n", {"time": "tokens_s", "unit": "s"}, 2.0),
    ],
)
def test_what_is_ambiguous_names_the_argument(table, text, option, time):
    with pytest.raises(errors.FormatError, match=f"{next(iter(option))}="):
        table(text)
    assert table(text, **option).best.time == pytest.approx(time)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('// Saved today\n{"time": 1, "times": 2}', {}, "looks like JSON"),
        (PLAIN.replace(",a,", ",a\0,"), {}, "NUL"),
        ("a,b\n1,2\n", {}, "time= with one of 'a', 'b'"),
        (PLAIN, {"time": "tim_ms"}, "Did you mean 'time_ms'"),
        (PLAIN, {"unit": "us"}, "two that differ"),
        (PLAIN, {"unit": "min"}, "unit must be"),
        (PLAIN, {"benchmark": 0}, "no use for benchmark="),
        (
            "B,kind,Duration\n,,usecond\n32,a,1500\n64,b,9\n",
            {"unit": "us"},
            "row 2 .*[Dd]elete the row",
        ),
        (PLAIN.replace("\n32", "\n[-],,[ms],(GB/s)\n32"), {}, "row 2 .*Delete the row"),
        ("kind,ms\na,killed after 5 ms\nb,1\n", {}, "row 2 .*blank it for a failure"),
        (PLAIN.replace("b,0.25", "b,0,25"), {}, "Row 3 .* has 5 cells"),
        (PLAIN.replace("b,0.25", 'b,"0,25"'), {}, "row 3 .*decimal="),
        (PLAIN.replace(",a,", ',"a,'), {}, "damaged table"),
        (
            PLAIN.replace("0.25,", "about 0.25,"),
            {},
            "row 3 .*'about 0.25' under 'time_ms' is no time",
        ),
        (PLAIN + "64,c,0", {}, "Row 4 .* has 3 cells, but the header has 4"),
        (PLAIN.replace("\n32", "\n# warm\n32"), {}, "Row 2 .* Delete a note"),
        (PLAIN.replace("\n32", "\n# warm\n32") + PLAIN, {}, "Row 2 .* Delete a note"),
        (PLAIN + "Measured on Monday\n", {}, "Row 4 .* Delete a note"),
        (f"B,ms\n1,2\n\n{PLAIN}", {}, "Row 4 .* has 4 cells"),
        (gzip.compress(b"B,ms\n1,12.5\n2,11.25\n", 0, mtime=0)[:-13], {}, "cut short"),
    ],
)
def test_refusals_say_why(table, text, options, message):
    with pytest.raises(errors.WorkbenchError, match=message):
        table(text, **options)


@pytest.mark.parametrize(
    "name",
    [
        "Mean bandwidth (GB/s)",
        "items/ms",
        "GB_s",
        "TFLOPS",
        "Time (%)",
        "elapsed cycles",
        "images per sec",
        "speedup",
    ],
)
def test_a_rate_is_never_a_time(table, name):
    for options in ({}, {"time": name}, {"time": name, "unit": "ms"}):
        with pytest.raises(errors.FormatError, match="rate or a count.*time=") as caught:
            table(f"B,{name}\n64,100\n128,900\n", **options)
        assert str(caught.value).count(repr(name)) == 1
    assert table(f"B,{name},ms\n64,100,9\n128,900,1\n").best.config == Config({"B": 128})


@pytest.mark.parametrize(
    "name", ["time/ms", "ms/iter", "time per step (ms)", "mean (ms)", "bandwidth_test_ms"]
)
def test_a_time_whose_name_is_like_a_rate(table, name):
    assert table(f"B,{name}\n1,2\n").best.time == 2e-3


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("run,B,GB/s,compile_ms,ms\n1,64,9,5,1\n2,128,8,5,2", {"B": 64}),
        ("B,ms,regs\n64,1,30\n128,2,40", {"B": 64}),
        ("N,alpha,ms\n256.000000,0.5,1\n512.000000,1.0,2", {"N": 256, "alpha": 0.5}),
        ("B,transpose,ms\n64,False,1\n64,True,2", {"B": 64, "transpose": False}),
        ("B,use_shared,ms\n64,0,1\n128,1,2", {"B": 64, "use_shared": 0}),
        ("kernel,B,ms\nheat_diff,64,1\nheat_diff,128,2", {"kernel": "heat_diff", "B": 64}),
    ],
)
def test_which_columns_are_settings(table, text, settings):
    assert repr(table(text).best.config.settings()) == repr(settings)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("B,ms,num_warps\n64,1,4\n128,2,8\n", {"B": 64, "num_warps": 4}),
        ("B,ms,kind\n64,1,a\n64,2,b\n", {"B": 64, "kind": "a"}),
        ("ms,B\n1,64\n2,128\n", {"B": 64}),
        ("B,transpose,ms\n64,0,1\n128,1,2\n", {"B": 64, "transpose": 0}),
        ("B,ms\n128,2\nauto,1\n256,3\n", {"B": "auto"}),
        ("op,B,ms\na,128,2\nb,,1\na,256,3\n", {"op": "b"}),
    ],
)
def test_settings_that_are_not_plain_need_parameters(table, text, settings):
    with pytest.raises(errors.FormatError, match="parameters="):
        table(text)
    names = [name for name in text.split()[0].split(",") if name != "ms"]
    assert table(text, parameters=names).best.config.settings() == settings


def test_parameters_overrule_that(table):
    best = table("B,score,ms,x\n1,0.81,1.25,7\n2,0.92,2.5,9\n", parameters=["x"]).best
    assert (best.config, best.metrics) == (Config({"x": 7}), {"B": 1, "score": 0.81})


def test_our_own_csv(table):
    sweep = table(
        "\ufeffparam_status,time,op,num_warps,status,time (ms),reason,emulated,"
        "metric_op,'=x,error\n"
        "1.0,x,'-5,4,pruned,1.5,'=lost,True,-2,''a,big\n"
        ',y,"128,128",,crashed,,"two\nlines",True,,,\n'
    )
    first, second = sweep.trials
    assert first.config == Config({"status": 1.0, "time": "x", "op": "-5"}, num_warps=4)
    assert (first.status, first.time, first.reason) == ("pruned", 1.5e-3, "=lost")
    assert first.metrics == {"op": -2, "=x": "'a", "error": "big"}
    assert second == Trial(Config({"time": "y", "op": "128,128"}), "crashed", "two\nlines")
    assert (sweep.emulated, sweep.warnings) == (True, ())


def test_our_own_rows_are_never_taken_for_units_totals_or_a_header(table):
    sweep = table(
        "op,status,time (ms),reason\ns,timeout,,\nmax,wrong,,\n# a,crashed,,\n"
        "1,compile_error,,a; b; time; c; d; e\n2,ok,1,\n"
    )
    assert [t.config.kwargs["op"] for t in sweep.trials] == ["s", "max", "# a", 1, 2]


def test_our_own_frame_loads_back(table):
    saved = wb.load(SAMPLES / "sweep-v2.jsonl")
    extra = Trial(Config({"time": 3}), "ok", samples=(9.0,), metrics={"tie": 2, "cpu (s)": 0.5})
    saved = replace(saved, trials=(*saved.trials, extra))
    frame = saved.to_frame()
    before = frame.copy()
    for sweep in (wb.load(frame), table(frame.to_csv()), table(frame.to_csv(sep=";", decimal=","))):
        assert outline(sweep) == outline(saved)
        assert (sweep.emulated, sweep.warnings) == (saved.emulated, ())
        for name in ("reason", "grid", "registers", "compile_time", "metrics"):
            assert [getattr(t, name) for t in sweep.trials] == [
                getattr(t, name) for t in saved.trials
            ]
    assert frame.equals(before)


def test_any_frame():
    spans = pd.to_timedelta([1500, None], unit="us")
    frame = pd.DataFrame({"B": [1, 2], "tile": [[1, 2], "8"], "time": spans}).set_index("B")
    assert outline(wb.load(frame)) == [
        (Config({"B": 1, "tile": (1, 2)}), "ok", 1.5e-3),
        (Config({"B": 2, "tile": "8"}), "invalid", None),
    ]
    with pytest.raises(errors.FormatError, match="time="):
        wb.load(pd.DataFrame())


@pytest.mark.parametrize("limit", ["MAX_LINES", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(table, monkeypatch, limit):
    monkeypatch.setattr(parsing, limit, 2)
    for read in (lambda: table(PLAIN), lambda: wb.load(pd.DataFrame([[1] * 3] * 3))):
        with pytest.raises(errors.FormatError, match="over the limit"):
            read()


def test_random_tables_in_random_layouts(table):
    rng = random.Random(0)
    for _ in range(300):
        separator, decimal = rng.choice(",;\t|"), rng.choice(".,")
        unit, scale = rng.choice([("s", 1), ("ms", 1e3), ("µs", 1e6), ("us", 1e6), ("ns", 1e9)])
        name = rng.choice(["time ({})", "time_{}", "Latency [{}]", "runtime, {}"]).format(unit)
        name = rng.choice([str.lower, str.upper, str.title])(name)
        times = [rng.choice([0, rng.randrange(1, 999) * 1e-5]) for _ in range(rng.randrange(1, 6))]
        kinds = [rng.choice(["a", "b;c", 'd "e"', "f, g"]) for _ in times]
        order = [*rng.sample(range(2), 2), 2]
        rows = [["block", "tile", name]]
        for n, time in enumerate(times):
            cell = f"{time * scale:.5f}".replace(".", decimal)
            rows.append([n, kinds[n], cell if time else "failed"])
        rows = [[row[n] for n in order] for row in rows]
        rows[:0] = rng.choice([[], [["Time of the kernel"]], [["Run", 3], []]])
        rows.insert(rng.randrange(len(rows)), rng.choice([[], [""] * 3]))
        text = io.StringIO()
        csv.writer(text, delimiter=separator, quoting=rng.choice([0, 1])).writerows(rows)
        sweep = table(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
        assert outline(sweep) == [
            (Config({"block": n, "tile": kinds[n]}), "ok" if t else "invalid", round(t, 9) or None)
            for n, t in enumerate(times)
        ]


def test_random_damage_gives_a_sweep_or_our_error(table):
    rng, outcomes = random.Random(0), set()
    texts = [PLAIN, wb.load(SAMPLES / "sweep-v2.jsonl").to_frame().to_csv()]
    pieces = ["", *",;\"\n\r\0 .-e'²", "9" * 400, "1e999", "status", "ms", "param_", "pre_hook"]
    for _ in range(600):
        text = list(rng.choice(texts))
        for at in rng.sample(range(len(text)), 3):
            text[at : at + rng.randrange(4)] = [rng.choice(pieces)]
        try:
            sweep = table("".join(text))
            outcomes.add(repr(sweep) and (sweep.best is None or 0 < sweep.best.time < math.inf))
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_any_cell_in_a_frame_gives_a_sweep_or_our_error():
    rng, loaded = random.Random(0), 0
    values = [None, True, 0, -1, 10**400, 0.5, math.inf, "", "x", [1], {1}, {"a": []}, pd.NA, b"x"]
    names = ["B", "num_warps", "pre_hook", "status", "error", "valid", "reason", "emulated", 7]
    for _ in range(300):
        columns = [*rng.sample(names, 3), "time_ms"]
        rows = [rng.choices(values, k=4) for _ in range(rng.randrange(1, 3))]
        try:
            sweep = wb.load(pd.DataFrame(rows, columns=columns, dtype=object))
        except errors.FormatError:
            continue
        loaded += 1
        assert sweep.best is None or 0 < sweep.best.time < math.inf
        assert all(trial.config.pre_hook is None for trial in sweep.trials)
    assert loaded > 30


@pytest.mark.parametrize(
    "text",
    [
        "op,B,ms\nsum,128,1\nmax,256,2\nTotal,384,3",
        "op,B,ms\nsum,128,1\nmax,256,2\nAverage,192,1.5",
        "op,B,ms\na,128,1\nb,256,2\nMin,,1",
        "B,ms\n128,1\n256,2\nMittelwert,1.5",
        "B,ms\n128,1\n256,2\nMeasured on a warm GPU,",
    ],
)
def test_a_row_that_is_not_a_config_is_refused(table, text):
    with pytest.raises(errors.FormatError, match="row 4 .*Delete the row"):
        table(text + "\n")


def test_parameters_do_not_make_a_total_a_config(table):
    with pytest.raises(errors.FormatError, match="'Total' under 'B' is not a config"):
        table("B,ms\n128,2\n256,3\nTotal,5\n", parameters="B")


@pytest.mark.parametrize("zero", ["0", "0.00", "<0.01"])
def test_a_time_rounded_to_zero_is_refused_unless_its_row_failed(table, zero):
    with pytest.raises(errors.FormatError, match="row 3 .*no time above zero"):
        table(f"B,ms,status\n64,0.01,ok\n128,{zero},ok\n")
    assert table(f"B,ms,status\n64,0.01,ok\n128,{zero},failed\n").best.time == 1e-5


def test_kernels_named_as_totals_stay(table):
    sweep = table("op,BLOCK,time_ms\nsum,128,1\nmean,128,-1\nmax,256,2\n")
    assert [t.config.kwargs["op"] for t in sweep.trials] == ["sum", "mean", "max"]
    assert sweep.trials[1].reason == "The table has -1 under 'time_ms'."


@pytest.mark.parametrize("time", [None, "time_ms"])
@pytest.mark.parametrize(
    "title",
    [
        "GEMM timing (ms), A100, CUDA 12",
        "Kernel timing, Monday, A100, CUDA 12, warm",
        "GEMM, A100, timing (ms), Monday, warm\nSize,1024",
        "Runtime (ms);A100;Monday;warm;again",
        "Timing, status, A100\nLatency, in ms, of each, on, Monday",
    ],
)
def test_a_title_that_speaks_of_time_is_not_the_header(table, title, time):
    sweep = table(f"{title}\n{PLAIN}", time=time)
    assert (outline(sweep), sweep.warnings) == (outline(table(PLAIN)), ())


def test_a_title_does_not_stand_in_for_a_header_with_no_time(table):
    text = "Runtime (ms);A100;Monday\nblock;Zeit;tile\n64;1,5;1\n"
    with pytest.raises(errors.FormatError, match="row 2"):
        table(text, parameters=[])
    text = text.replace("Zeit;tile", "Zeit;regs")
    assert table(text, time="Zeit", unit="ms").best.time == 1.5e-3
    assert table("Kernel timing, Monday, A100\nblock,ms\n64,1.5\n").best.time == 1.5e-3


@pytest.mark.parametrize("failure", ["ns,FAILED", "runtime,error", "a,n/a", "a,"])
def test_a_failure_in_words_is_not_a_header(table, failure):
    sweep = table(f"kind,time_ms\n{failure}\ntiled,1.5\n{failure}\n")
    assert [t.status for t in sweep.trials] == ["invalid", "ok", "invalid"]


@pytest.mark.parametrize("unit", [None, "us"])
@pytest.mark.parametrize("names", ["time,unit", "real_time,time_unit", "Latency,Latency Units"])
def test_a_column_of_units_is_followed(table, names, unit):
    sweep = table(f"B,{names}\n1,900,us\n2,1.2,ms\n3,,\n", unit=unit)
    assert [time for *_, time in outline(sweep)] == [9e-4, 1.2e-3, None]
    assert (sweep.best.config, sweep.warnings) == (Config({"B": 1}), ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("B,time,unit\n1,900,us\n2,1.2,min\n", "row 3 .*no unit of time"),
        ("B,time_us,unit\n1,900,us\n2,1.2,ms\n", "row 3 .*two that differ"),
        ("B,time_us\n1,900\n\nB,time_ms\n2,1.2\n", "row 4 .*unlike"),
        ("B,time_us\n1,900\ntime_us,B\n800,2\n", "row 3 .*unlike"),
        ("op,time_us\na,900\nop,time_ms\nb,1.2\n", "row 3 .*no time above zero"),
    ],
)
def test_units_that_do_not_agree_are_refused(table, text, message):
    with pytest.raises(errors.FormatError, match=message):
        table(text)


@pytest.mark.parametrize(
    ("times", "refused"),
    [
        ("12.5 11.25 1", True),
        ("1250 1125 112", True),
        ("12.5 11.25 11.", True),
        ("1.25e+03 1.10e+03 1.2", True),
        ("1.250 1.125 1.300 1.1", True),
        ("12.5 11.25 1\n", False),
        ("1.5e-03 1.2e-03 1.1e-0", True),
        ("3 2 1", True),
        ("3 1 2", False),
        ("1.5e-03 1.2e-03 1.1e-03", False),
        ("12.5 11.25 ", True),
        ("12.55 11.25 11.1", False),
        ("1.5 1.25 1.2", True),
        ("1.5 1.25 1.1", False),
        ("12.5 11.25 0.25", False),
        ("12.5 1.25 2", False),
    ],
)
def test_a_last_row_that_may_be_cut_cannot_change_the_winner(table, times, refused):
    text = "B,time_ms" + "".join(f"\n{n},{time}" for n, time in enumerate(times.split(" ")))
    if refused:
        with pytest.raises(errors.FormatError, match="may be cut short.*end its line"):
            table(text)
    else:
        assert outline(table(text)) == outline(table(text + "\n"))


def test_a_file_cut_anywhere_has_the_winner_of_its_rows_or_is_refused(table):
    for text in (
        "B,us\n8,1500\n16,1250\n32,1400\n",
        "B,us,correct\n8,15,True\n16,12,True\n32,9,False\n",
    ):
        for cut in range(text.index("\n32"), len(text)):
            try:
                assert table(text[:cut]).best.config == Config({"B": 16})
            except errors.FormatError as error:
                assert "cut" in str(error) or "ow 4" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "options", "refused"),
    [
        ("B,ms,max_err\n1,2,0.001\n2,1,0.0", {"status": "max_err", "ok": "<0.01"}, True),
        ("B,ms,error\n1,2,oom\n2,1,", {"status": "error", "ok": ""}, True),
        ("ms,B\n2,256\n1,12", {"parameters": "B"}, True),
        ("B,ms,correct\n1,2,0\n2,1,1", {}, False),
        ("B,ms,status\n1,2,ok\n2,1,ok", {}, False),
        ("B,time\n1,2 ms\n2,1 ms", {}, False),
    ],
)
def test_the_winners_last_cell_must_be_whole(table, text, options, refused):
    whole = outline(table(text + "\n", **options))
    if refused:
        with pytest.raises(errors.FormatError, match="may be cut short"):
            table(text, **options)
    else:
        assert outline(table(text, **options)) == whole


def test_decimals_in_a_frame():
    frame = pd.DataFrame({"B": [Decimal(64)], "time_ms": [Decimal("1.5")]})
    assert outline(wb.load(frame)) == [(Config({"B": 64}), "ok", 1.5e-3)]


@pytest.mark.parametrize("rule", ["|---|---|", "|:-:| --: |", "+====+====+"])
def test_a_rule_is_not_a_row(table, rule):
    sweep = table(f"| B | time (ms) |\n{rule}\n| 64 | 1.5 |\n")
    assert (outline(sweep), sweep.warnings) == ([(Config({"B": 64}), "ok", 1.5e-3)], ())


def test_metrics_with_a_unit_are_numbers(table):
    sweep = table(
        "B,time_us,GB/s,occupancy,power,note\n1,15,610.5,50%,70 W,1 ms\n2,20,980,-,80 W,2 us\n"
    )
    assert sweep.best.metrics == {"GB/s": 610.5, "occupancy": 50, "power": 70, "note": "1 ms"}


def test_emulated_times_stay_labelled_when_our_columns_are_moved(table):
    sweep = table("emulated,B,time (ms),status\nTrue,1,2,ok\n")
    assert (sweep.emulated, sweep.best.config) == (True, Config({"B": 1}))


def test_a_check_that_is_added_to_our_own_csv_counts(table):
    sweep = table("B,status,time (ms),reason,correct\n1,ok,2,,True\n2,ok,1,,False\n")
    assert sweep.best.config == Config({"B": 1})
