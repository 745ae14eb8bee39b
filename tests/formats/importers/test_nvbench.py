"""NVBench's JSON."""

import pytest
from formats.importers.documents import DOCUMENTS, nvbench, state

import workbench as wb
from workbench import errors
from workbench.formats.loading import load_all
from workbench.model.launch.config import Config


def test_nvbench_gives_the_first_with_times_and_lists_the_rest(file):
    sweep = wb.load(file(DOCUMENTS["nvbench"]))
    good, skipped = sweep.trials
    assert (sweep.kernel_name, sweep.device_name) == ("copy", "Big A100")
    assert (good.config, good.time, good.spread) == (Config({"B": 1}), 2.0, (1.5, 2.5))
    assert good.metrics == {"GPU Noise (%)": 25, "GlobalMem BW (B/s)": 5e9}
    assert (skipped.status, skipped.reason) == ("invalid", "NVBench skipped it: Too big.")
    for part in ("benchmark=", "device=", "'none, device 0', 'copy, device 1'"):
        assert part in sweep.warnings[0]


def test_choosing_within_nvbench(file):
    path = file(DOCUMENTS["nvbench"])
    assert list(load_all(path, benchmark="copy").sweeps) == ["copy, device 0", "copy, device 1"]
    for benchmark, device in [(1, 1), ("1", "1"), ("copy", "t4"), ("copy, device 1", None)]:
        sweep = wb.load(path, benchmark=benchmark, device=device)
        assert (sweep.best.time, sweep.warnings) == (4.0, ())
    for options, message in [
        ({"device": 100}, "no device 100.*1 is 'Small T4'"),
        ({"benchmark": "none", "device": 1}, "not run on"),
    ]:
        with pytest.raises(errors.ArgumentValueError, match=message):
            wb.load(path, **options)


def test_an_nvbench_benchmark_with_no_gpu(file):
    sweeps = load_all(file(nvbench(sort=[state(1, 3.0, None, "cpu_only/time/cpu")]))).sweeps
    assert (sweeps["sort"].device_name, sweeps["sort"].best.time) == ("CPU", 3.0)


def test_public_triton_and_nvbench_files(shared):
    (sweep,) = load_all(shared / "sweeps").sweeps.values()
    assert (sweep.kernel_name, len(sweep.trials)) == ("triton_chunk_fwd_kernel_o", 3)
    assert sweep.best.time == pytest.approx(0.037888e-3)
    sweeps = load_all(shared / "sweeps" / "nvbench_ref.json").sweeps
    trials = [trial for sweep in sweeps.values() for trial in sweep.trials]
    assert (len(sweeps), len(trials), sum(t.status == "ok" for t in trials)) == (10, 126, 88)
    assert not [name for trial in trials for name in trial.metrics if name.startswith("nv/")]


def test_a_range_of_floats_has_the_values_that_nvbench_prints(shared):
    sweep = wb.load(shared / "sweeps" / "nvbench_ref.json", benchmark=1, device=0)
    assert [t.config.kwargs["Duration"] for t in sweep.trials] == [n / 10_000 for n in range(11)]
