"""The options, outputs and errors that show, report, convert and compare share."""

import pytest
from sources import SAMPLES

import workbench as wb


def test_reports_and_conversions_are_written(run, tmp_path):
    assert run("report a.csv")[0] == run("convert a.csv -o a.t4.json")[0] == 0
    assert run("compare a.csv slow.csv fast.csv -o c.html")[0] == 1
    assert "TILE=16" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "best of fast.csv" in (tmp_path / "c.html").read_text(encoding="utf-8")
    assert wb.load("a.t4.json").best.time == 1e-3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("show missing.json", "Cannot read"),
        ("compare a.csv bare.csv", "--unit"),
        ("compare a.csv slow.csv --device 0", "no use for --device"),
        ("show a.csv --objective watts", "no metric"),
        ("report a.csv -o a.csv", "the file that was read"),
        ("report a.csv -o nowhere/r.html", "Cannot write"),
    ],
)
def test_a_failure_has_its_own_status_and_one_line(run, tmp_path, text, message):
    (tmp_path / "bare.csv").write_text("TILE,time\n8,1\n")
    status, _, err = run(text)
    assert (status, message in err, err.count("\n")) == (2, True, 1)
    assert wb.load("a.csv").best


@pytest.mark.parametrize("command", ["show", "report", "convert", "compare"])
def test_help_gives_the_exit_status(run, capsys, command):
    with pytest.raises(SystemExit):
        run(f"{command} --help")
    assert "Exit status" in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "report a.csv -o x.csv",
        "report a.csv -o x.pdf",
        "compare a.csv a.csv -o x.csv",
        "convert a.csv -o x.csv --format t4",
        f"report {SAMPLES}/measurement-v1-table.json -o x.csv",
    ],
)
def test_an_output_whose_name_promises_another_format_is_refused(run, tmp_path, text):
    status, out, err = run(text)
    assert (status, out, "promises" in err, list(tmp_path.glob("x.*"))) == (2, "", True, [])


def test_measurements_are_shown_reported_and_compared(run, tmp_path):
    table, sweep = (SAMPLES / f"measurement-v1-{kind}.json" for kind in ("table", "sweep"))
    for path, words in ((table, "num_warps=4"), (sweep, "Fastest of")):
        assert all(each in run(f"show {path}")[1] for each in (words, "NVIDIA H100"))
        assert run(f"report {path}")[0] == 0
        assert words in (tmp_path / "report.html").read_text(encoding="utf-8")
    times = SAMPLES.parents[1] / "notebooks/course/measurements/time_by_stride.json"
    assert run(f"compare {sweep} {sweep}")[0] == run(f"compare {times} {times}")[0] == 0
    assert run(f"convert {times} -o t.csv")[0] == 0
    assert wb.load("t.csv").best.config == wb.Config({"stride": 1})
    status, _, err = run(f"compare {table} {table}")
    assert (status, "no column named as a time" in err) == (2, True)


def test_a_file_read_through_a_tilde_is_not_written_over(run, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    status, _, err = run("report ~/a.csv -o a.csv")
    assert (status, "the file that was read" in err) == (2, True)
