"""A saved run opens whole, with nothing compiled or run, and a damaged one is refused."""

import io
import json
import random
import subprocess
import zipfile
from dataclasses import fields
from functools import partial

import pytest
from sources import SAMPLES

import workbench as wb
from workbench.errors import FormatError
from workbench.formats import run_file

SAMPLE = SAMPLES / "run-v1.wbr"


def edited(edit, name="run.json", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(SAMPLE) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    edit(record := json.loads(members[name]))
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for each, content in sorted((members | {name: json.dumps(record)}).items()):
            archive.writestr(each, content)
    return data.getvalue()


@pytest.fixture
def load(load):
    return partial(load, device="cpu")


def test_the_sample_opens_and_its_launches_replay(device):
    run = wb.load(SAMPLE)
    assert run.verdict == (
        "homework.cu exited with code 0 after 3 launches, with an error at line 4 (race), and 1 "
        "more."
    )
    assert (run.stdout, run.args, run.emulated) == ("y[3] <b>=</b> 80\n", ("10",), True)
    assert list(run.sources) == ["homework.cu", "scale.h"]
    assert [(each.kind, each.lines, each.launch) for each in run.findings] == [
        ("race", (4,), 2),
        ("double_free", (15,), None),
    ]
    assert run.to_frame()["findings"].tolist() == ["", "", "race"]
    run.launches[1].launch()
    assert [wb.to_numpy(each.args["y"])[3] for each in run.launches[:2]] == [0, 80]
    assert [each.kind for each in wb.check(run.launches[2]).findings] == ["race"]


def test_a_run_that_is_saved_again_is_the_same(device, tmp_path):
    first = wb.load(SAMPLE)
    wb.save(first, tmp_path / "again.wbr")
    second = wb.load(tmp_path / "again.wbr")
    for name in {each.name for each in fields(first)} - {"launches"}:
        assert getattr(second, name) == getattr(first, name)
    assert second.to_frame().equals(first.to_frame())
    inputs = {each.state.call.references[0].address for each in second.launches[:2]}
    assert len(inputs) == 1


def test_a_run_whose_log_was_cleared_is_saved_without_its_launches(tmp_path):
    run = wb.load(SAMPLE, device="cpu")
    run.launches.clear()
    assert run.to_frame().empty
    wb.save(run, tmp_path / "small.wbr")
    loaded = wb.load(tmp_path / "small.wbr", device="cpu")
    assert (loaded.stdout, [each.launch for each in loaded.findings]) == (run.stdout, [None] * 2)


def test_opening_and_reporting_start_no_compiler(load, monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise AssertionError("a process was started")

    def unseen(manifest):
        for kernel in manifest["kernels"]:
            kernel["source"] += f"// {random.random()}"

    data = edited(unseen, "manifest.json")
    wb.get_device("cpu")
    monkeypatch.setattr(subprocess.Popen, "__init__", refuse)
    run = load(data)
    wb.save(run, tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text()
    assert "y[3] &lt;b&gt;=&lt;/b&gt; 80" in page
    assert "a process was started" not in page
    assert "3 launches" in str(run)


def test_a_launch_that_the_device_refuses_is_left_out(load):
    run = load(edited(lambda m: m["nodes"][0].update(shared_mem=1 << 30), "manifest.json"))
    assert (len(run.launches), run.launch_count, run.findings[0].launch) == (2, 3, 1)
    assert ["is not in the log on cpu" in each for each in run.warnings] == [True]


def test_a_file_cut_anywhere_is_refused(load):
    data = SAMPLE.read_bytes()
    for length in range(40, len(data), 97):
        with pytest.raises(FormatError, match="is a run file that is damaged or cut short"):
            load(data[:length])


def test_a_changed_output_is_noticed(load):
    with pytest.raises(FormatError, match="damaged.*stdout.txt"):
        load(SAMPLE.read_bytes().replace(b"</b> 80", b"</b> 81"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda r: r.update(version=2), "a run file of format version 2.*Update Kernel Workbench"),
        (lambda r: r.update(format="other"), "not a run saved by wb.save"),
        (lambda r: r.pop("returncode"), "'returncode' is missing"),
        (lambda r: r.update(args=[1]), "'args' has 1"),
        (lambda r: r["findings"][0].update(launch=3), "a launch that it does not have"),
    ],
)
def test_a_made_up_record_is_refused(load, edit, message):
    with pytest.raises(FormatError, match=message):
        load(edited(edit))


def test_any_value_in_the_record_is_shown_or_refused(load, tmp_path):
    def slots(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from slots(value[key])

    def spoil(record):
        holder, key = chance.choice(list(slots(record)))
        holder[key] = chance.choice([None, -1, 0, 2**70, 1.5, True, "", "\ud800", [], [0], {}])

    chance, refused = random.Random(0), 0
    for _ in range(200):
        try:
            run = load(edited(spoil))
        except FormatError:
            refused += 1
            continue
        wb.save(run, tmp_path / "run.html")
        assert 'role="alert"' not in (tmp_path / "run.html").read_text().partition("<body")[2]
        assert run.verdict in str(run)
    assert refused > 120


def test_compressed_and_oversized_members_are_refused(load, monkeypatch):
    with pytest.raises(FormatError, match="run.json has been compressed"):
        load(edited(len, compression=zipfile.ZIP_DEFLATED))
    monkeypatch.setattr(run_file, "MAX_MEMBER_BYTES", 100)
    with pytest.raises(FormatError, match="run.json in .* is over the limit of 100 B"):
        load(SAMPLE.read_bytes())
