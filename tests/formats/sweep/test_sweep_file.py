import json
import random

import pytest
from sources import ROOT, SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats.sweep import sweep_file

SAMPLE, SAMPLE_2 = SAMPLES / "sweep-v1.jsonl", SAMPLES / "sweep-v2.jsonl"


def test_version_1_opens_whole():
    sweep = wb.load(SAMPLE)
    _, *rows = map(json.loads, SAMPLE.read_bytes().splitlines())
    assert (sweep.kernel_name, sweep.emulated, sweep.checked_against) == ("scale", True, "expected")
    assert [t.status for t in sweep.trials] == ["ok", "invalid", "wrong", "invalid"]
    assert [list(t.samples) for t in sweep.trials] == [row["samples"] for row in rows]
    best = sweep.best
    assert best.config == wb.Config({"FACTOR": 2}, num_warps=2)
    assert (best.grid, best.block, best.shared_mem, best.occupancy) == ((2, 1, 1), (64, 1, 1), 0, 1)
    assert "elements of 'x' are wrong" in sweep.trials[2].reason


def test_version_2_opens_whole():
    sweep = wb.load(SAMPLE_2)
    header, *_, finals = map(json.loads, SAMPLE_2.read_bytes().splitlines())
    assert (sweep.source, sweep.versions) == (header["source"], header["versions"])
    # The first trial timed out, and a later line replaces it.
    assert [t.status for t in sweep.trials] == ["ok", "invalid", "wrong", "ok"]
    assert {n: list(t.samples) for n, t in enumerate(sweep.trials) if t.finalist} == {
        each["trial"]: each["samples"] for each in finals["finals"]
    }
    assert [t.config.num_warps for t in sweep.ties] == [2, 4]
    assert (sweep.start.config, round(sweep.gain, 2), sweep.warnings) == (wb.Config(), 1.09, ())
    assert round(sweep.trials[2].compile_time, 5) == 0.00088


def test_a_file_that_ends_before_its_finals_says_so(load):
    sweep = load(b"".join(SAMPLE_2.read_bytes().splitlines(keepends=True)[:-1]))
    assert (len(sweep.trials), sweep.start) == (4, None)
    assert "no finals" in repr(sweep)


def test_line_ends_blank_lines_and_a_byte_order_mark_do_not_matter(load):
    edited = b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip()
    assert load(edited).trials == wb.load(SAMPLE).trials


def test_a_file_cut_anywhere_keeps_its_finished_trials(load):
    data, trials = SAMPLE.read_bytes(), wb.load(SAMPLE).trials
    for cut in range(data.index(b"\n"), len(data), 37):
        assert load(data[:cut]).trials == trials[: data[: cut + 1].count(b"\n") - 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 1', b'"version": 3', "version 3.*Update"),
        (b'"version": 1', b'"version": "1"', "lacks a valid 'version'"),
        (b'"format"', b'"other"', "not a sweep"),
        (b'"kernel"', b'"other"', "lacks a valid 'kernel'"),
        (b'"ok"', b'"fine"', "Line 2.*status"),
        (b'"samples": [', b'"samples": [NaN, ', "Line 2.*samples"),
        (b'"grid"', b'"other"', "Line 2.*lacks 'grid'"),
        (b'{"config"', b"[" * 100_000, "Line 2.*not a JSON object"),
    ],
    ids=range(8),
)
def test_damage_is_named(load, old, new, message):
    with pytest.raises(errors.FormatError, match=message):
        load(SAMPLE.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize("sample", [SAMPLE, SAMPLE_2], ids=[1, 2])
def test_random_damage_gives_a_sweep_or_our_error(load, sample):
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        data = bytearray(sample.read_bytes())
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice(
            [b"", b"null", b"[]", b"\xff", b"-", b'"', b"7"]
        )
        try:
            outcomes.add(repr(load(bytes(data))).startswith("Sweep"))
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(errors.FileAccessError, match="absent"):
        wb.load(tmp_path / "absent")
    monkeypatch.setattr(sweep_file, "MAX_BYTES", 100)
    with pytest.raises(errors.FormatError, match="limit"):
        wb.load(SAMPLE)


def test_a_packed_sweep_that_was_cut_gives_its_whole_trials(tmp_path):
    whole, cut = ROOT / "scripts" / "sgemm-h100.jsonl.gz", tmp_path / "cut.gz"
    cut.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    sweep, configs = wb.load(cut), [trial.config for trial in wb.load(whole).trials]
    assert 0 < len(sweep.trials) < len(configs)
    assert [trial.config for trial in sweep.trials] == configs[: len(sweep.trials)]
    assert "cut short" in " ".join(sweep.warnings)
