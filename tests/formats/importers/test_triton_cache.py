"""Triton's autotune files and cache folders."""

import math

import pytest
from formats.importers.documents import DOCUMENTS, triton

import workbench as wb
from workbench import errors
from workbench.formats import unpacking
from workbench.formats.importers import triton_cache
from workbench.formats.loading import load_all
from workbench.model.launch.config import Config


def test_a_triton_file(file):
    sweep = wb.load(file(DOCUMENTS["triton"], "add.autotune.json.gz"))
    good, failed = sweep.trials
    assert (sweep.kernel_name, good.time, good.spread) == ("add", 2e-3, (1e-3, 4e-3))
    assert good.config == Config({"B": 0}, num_warps=4, num_stages=2, num_ctas=1)
    assert (failed.status, "infinite" in failed.reason) == ("invalid", True)
    assert "Ties are unknown" in repr(sweep)


def test_a_file_chooses_no_code(file):
    config = wb.load(file(triton(1.0, ir_override="a.ptx", pre_hook="print"))).best.config
    assert (config.ir_override, config.pre_hook) == (None, None)


@pytest.mark.triton
def test_what_triton_itself_would_write(file):
    import triton as library

    config = library.Config({"B": 8}, num_warps=2, num_stages=5, maxnreg=64)
    path = file({"key": [1], "configs_timings": [(config.__dict__, [1, 1, 1])]})
    assert wb.load(path).best.config.all_kwargs() == config.all_kwargs()


def test_a_triton_folder(file, tmp_path):
    file(triton([math.inf] * 3), "cache/A/add.autotune.json")
    file(triton(2.0, key=[128]), "cache/B/mul.autotune.json")
    file(triton(3.0, key=[128]), "cache/C/mul.autotune.json")
    file(triton(1.0), "cache/C/tmp.pid_1_x/mul.autotune.json")
    file({"name": "mul"}, "cache/D/mul.json")
    file([], "cache/E/bad.autotune.json")
    (tmp_path / "cache" / "loop").symlink_to(tmp_path)
    folder = tmp_path / "cache"
    sweeps = load_all(folder).sweeps
    twins = [f"mul, key (128), in {each}/mul.autotune.json" for each in "BC"]
    assert list(sweeps) == ["add, key (64, torch.float32)", *twins]
    first = wb.load(folder)
    assert first.best.time == 2e-3
    assert "bad.autotune.json" in first.warnings[0]
    assert all(part in first.warnings[1] for part in ("benchmark=", "add, key", twins[1]))
    assert list(load_all(folder, benchmark="mul").sweeps) == twins
    for choice in (2, "2", twins[1], "in C"):
        assert wb.load(folder, benchmark=choice).best.time == 3e-3
    assert len(load_all(tmp_path).sweeps) == 3
    with pytest.raises(errors.ArgumentValueError, match="no benchmark 'sub'.*0 is 'add"):
        wb.load(folder, benchmark="sub")
    with pytest.raises(errors.FormatError, match="TRITON_CACHE_AUTOTUNING"):
        wb.load(folder / "D")


@pytest.mark.parametrize(
    ("module", "limit", "most"),
    [
        (triton_cache, "MAX_ENTRIES", 2),
        (triton_cache, "MAX_FILES", 2),
        (unpacking, "MAX_BYTES", 300),
    ],
)
def test_limits_of_a_folder(file, tmp_path, monkeypatch, module, limit, most):
    for name in "abc":
        file(triton(1.0), f"{name}/k.autotune.json")
    monkeypatch.setattr(module, limit, most)
    with pytest.raises(errors.FormatError, match="over the limit"):
        wb.load(tmp_path)


def test_a_frame_keeps_a_reported_spread(file):
    frame = wb.load(file(DOCUMENTS["triton"])).to_frame()
    assert (frame.time_low[0], frame.time_high[0]) == (1e-3, 4e-3)
    assert [trial.spread for trial in wb.load(frame).trials] == [(1e-3, 4e-3), None]
