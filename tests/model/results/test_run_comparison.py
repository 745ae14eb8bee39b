"""Two runs are compared by output, findings and launches, in Python and at the command line."""

from dataclasses import replace

import pytest
from sources import SAMPLES

import workbench as wb
from workbench.cli import main
from workbench.errors import ArgumentTypeError


@pytest.fixture
def run():
    return wb.load(SAMPLES / "run-v1.wbr", device="cpu")


def test_a_run_matches_itself(run):
    same = wb.compare(run, run)
    assert (same.verdict, same.ok, same.warnings) == ("B prints the same as A.", True, ())
    assert set(same.to_frame()["change"]) == {"same"}


@pytest.mark.parametrize(
    ("stdout", "line", "shown"),
    [
        ("1\n5\n3\n", 2, "  1\n- 2\n+ 5\n  3"),
        ("1\n2 \n3\n", 2, "- 2\n+ 2·\n"),
        ("1\n2\n3", 3, "- 3\n+ 3  (no line break)"),
        ("1\n2\n3\n4\n", 4, "  3\n+ 4"),
    ],
)
def test_the_first_line_that_differs_is_named_and_shown(run, stdout, line, shown):
    found = wb.compare(replace(run, stdout="1\n2\n3\n"), replace(run, stdout=stdout))
    assert (found.verdict, found.ok) == (f"B's output differs from A's at line {line}.", False)
    assert shown in str(found)


def test_a_long_difference_shows_the_start_of_both_sides(run):
    start = "same\n" * 100_000
    a, b = (replace(run, stdout=start + f"{word}\n" * 100_000) for word in ("old", "new"))
    text = str(wb.compare(a, b))
    assert all(each in text for each in ("line 100,001", "- old", "+ new", "Later lines"))
    assert len(text) < 3000


def test_findings_are_matched_by_kind(run):
    right = replace(run, findings=run.findings[1:], checked=False, args=("2",))
    worse = wb.compare(right, run, names=["teacher", "student"])
    assert worse.verdict == "student prints the same as teacher; it has 1 new finding (race)."
    assert (worse.ok, worse.same_output, worse.new_findings) == (False, True, run.findings[:1])
    assert [each.split()[0] for each in worse.warnings] == ["They", "teacher"]
    better = wb.compare(run, right)
    assert (better.ok, better.fixed_findings) == (True, run.findings[:1])


def test_other_launches_are_listed_but_do_not_fail(run):
    other = wb.load(SAMPLES / "run-v1.wbr", device="cpu")
    other.launches[2].block_dim = 2
    found = wb.compare(run, other)
    assert (found.ok, found.verdict) == (True, "B prints the same as A; its launches differ.")
    assert [(each.name, each.b) for each in found.changes if each.change != "same"] == [
        ("count", "1 launch: grid 1, block 2")
    ]
    assert [each.get_text() for each in wb.plot(found).axes[0].get_yticklabels()] == [
        "add",
        "count",
    ]


def test_only_two_runs_are_compared(run):
    with pytest.raises(ArgumentTypeError, match="benchmarks or runs"):
        wb.compare(run, run, run)


def test_the_commands_take_runs(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wb.save(run, "a.wbr")
    wb.save(replace(run, stdout="<i>\x1b[2J", returncode=-11), "b.wbr")
    assert main(["compare", "a.wbr", "a.wbr"]) == 0
    assert main(["compare", "a.wbr", "b.wbr", "-o", "both.html"]) == 1
    assert main(["show", "b.wbr"]) == main(["report", "b.wbr"]) == 0
    printed = capsys.readouterr().out
    assert "homework.cu was ended by a signal (segmentation fault) after 3 launches" in printed
    assert "\x1b" not in printed
    for name in ("both.html", "report.html"):
        assert "&lt;i&gt;" in (tmp_path / name).read_text()
