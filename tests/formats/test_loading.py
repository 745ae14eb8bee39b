"""What `wb.load` does with any file, whatever its format."""

import gzip
import os

import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats import unpacking

SWEEP = SAMPLES / "sweep-v2.jsonl"


@pytest.mark.parametrize(
    "data", [b"[1]", b"Some words.\n", b"\x89PNG\xff", b'{"results": []}', b'{"device_name": 1}']
)
def test_other_formats_are_refused(load, data):
    with pytest.raises(errors.FormatError, match="not in a format that we read.*Kernel Tuner"):
        load(data)


@pytest.mark.parametrize("data", [b"", b" \n", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_called_that(load, data):
    with pytest.raises(errors.FormatError, match=r"^'[^']*' is empty\.$"):
        load(data)


def test_our_own_files_load_plain_or_gzipped(load):
    data = SWEEP.read_bytes()
    assert load(data).kernel_name == "scale"
    assert load(gzip.compress(data)).trials == load(data).trials


def test_limits_of_size(load, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 1 << 20)
    large = b"B,ms\n1,2\n" + b" " * (1 << 20)
    with pytest.raises(errors.FormatError, match="is over the limit of 1 MiB"):
        load(large)
    with pytest.raises(errors.FormatError, match="unpacks to over the limit of 1 MiB"):
        load(gzip.compress(large))


def test_what_cannot_be_read_is_named(load, tmp_path):
    with pytest.raises(errors.FormatError, match="damaged gzip"):
        load(gzip.compress(SWEEP.read_bytes())[:-8] + bytes(8))
    with pytest.raises(errors.FileAccessError, match="absent"):
        wb.load(tmp_path / "absent")
    with pytest.raises(errors.ArgumentTypeError, match="must be a path"):
        wb.load(3)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(errors.FormatError, match="regular file"):
        wb.load(tmp_path / "pipe")


def test_a_running_sweep_is_read_again_only_once_its_file_has_changed(tmp_path):
    lines, path = SWEEP.read_bytes().splitlines(keepends=True), tmp_path / "running.jsonl"
    path.write_bytes(b"".join(lines[:2]))
    first = wb.load(path)
    assert (len(first.trials), first.reload()) == (1, None)
    path.unlink()
    assert first.reload() is None
    path.write_bytes(b"".join(lines))
    finished = first.reload()
    assert (finished.trials, finished.reload) == (wb.load(SWEEP).trials, None)
