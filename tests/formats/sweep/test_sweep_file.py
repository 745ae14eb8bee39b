import json
import random
from dataclasses import replace

import pytest
from sources import ROOT, SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats.sweep import sweep_file

SAMPLE = SAMPLES / "sweep-v2.jsonl"


def test_version_2_opens_whole():
    sweep = wb.load(SAMPLE)
    header, *_, finals = map(json.loads, SAMPLE.read_bytes().splitlines())
    assert (sweep.kernel_name, sweep.emulated, sweep.checked_against) == ("scale", True, "expected")
    assert (sweep.source, sweep.versions) == (header["source"], header["versions"])
    # The first trial timed out, and a later line replaces it.
    assert [t.status for t in sweep.trials] == ["ok", "invalid", "wrong", "ok"]
    assert {n: list(t.samples) for n, t in enumerate(sweep.trials) if t.finalist} == {
        each["trial"]: each["samples"] for each in finals["finals"]
    }
    assert [t.config.num_warps for t in sweep.ties] == [2, 4]
    assert (sweep.start.config, round(sweep.gain, 2), sweep.warnings) == (wb.Config(), 1.09, ())
    assert round(sweep.trials[2].compile_time, 5) == 0.00088
    first = sweep.trials[0]
    assert first.config == wb.Config({"FACTOR": 2}, num_warps=2)
    assert (first.grid, first.block) == ((2, 1, 1), (64, 1, 1))
    assert (first.shared_mem, first.occupancy) == (0, 1)
    assert "elements of 'x' are wrong" in sweep.trials[2].reason


def test_a_file_that_ends_before_its_finals_says_so(load):
    sweep = load(b"".join(SAMPLE.read_bytes().splitlines(keepends=True)[:-1]))
    assert (len(sweep.trials), sweep.start) == (4, None)
    assert "no finals" in repr(sweep)


def test_line_ends_blank_lines_and_a_byte_order_mark_do_not_matter(load):
    edited = b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip()
    assert load(edited).trials == wb.load(SAMPLE).trials


def test_a_file_cut_anywhere_keeps_its_finished_trials(load):
    # Without finals, each line after the header is one trial.
    data = sweep_file.dumps(replace(wb.load(SAMPLE), start=None))
    trials = load(data).trials
    assert len(trials) == 4
    for cut in range(data.index(b"\n"), len(data), 37):
        assert load(data[:cut]).trials == trials[: data[: cut + 1].count(b"\n") - 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 2', b'"version": 3', "version 3.*Update"),
        (b'"version": 2', b'"version": 1', "format version 1, from before the first release"),
        (b'"version": 2', b'"version": "2"', "lacks a valid 'version'"),
        (b'"format"', b'"other"', "not in a format that we read"),
        (b'"kernel"', b'"other"', "lacks a valid 'kernel'"),
        (b'"ok"', b'"fine"', "Line 4.*status"),
        (b'"samples": []', b'"samples": [NaN]', "Line 2.*samples"),
        (b'"grid"', b'"other"', "Line 2.*lacks 'grid'"),
        (b'{"config"', b"[" * 100_000, "Line 2.*not a JSON object"),
    ],
    ids=range(9),
)
def test_damage_is_named(load, old, new, message):
    with pytest.raises(errors.FormatError, match=message):
        load(SAMPLE.read_bytes().replace(old, new, 1))


def test_random_damage_gives_a_sweep_or_our_error(load):
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        data = bytearray(SAMPLE.read_bytes())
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
