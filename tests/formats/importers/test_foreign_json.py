"""T4, Triton and NVBench files, and what all the readers have in common."""

import copy
import gc
import gzip
import json
import math
import random
import subprocess
import sys

import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats import loading, unpacking
from workbench.formats.importers import triton_cache
from workbench.model.launch.config import Config


@pytest.fixture
def file(tmp_path):
    def write(document, name="file"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = json.dumps(document).encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


def load_all(path, **options):
    return loading.load_all(path, **options).sweeps


def result(size, time, invalidity="correct", unit="", **more):
    return {
        "configuration": {"B": size},
        "times": {},
        "invalidity": invalidity,
        "correctness": int(invalidity == "correct"),
        "measurements": [{"name": "time", "value": time, "unit": unit}],
        **more,
    }


def t4(*results, **metadata):
    metadata = {"timeunit": "miliseconds", **metadata}
    return {"schema_version": "1.0.0", "metadata": metadata, "results": list(results)}


def triton(*timings, key=(64, "torch.float32"), **fields):
    fields = {"num_warps": 4, "num_ctas": 1, "num_stages": 2, "maxnreg": None, **fields}
    configs = ({"kwargs": {"B": n}, "pre_hook": None, **fields} for n in range(len(timings)))
    return {"key": key, "configs_timings": list(zip(configs, timings, strict=True))}


def summary(tag, value, name=None, hint=None):
    data = [{"name": "value", "type": "float64", "value": repr(value)}]
    return {"tag": f"nv/{tag}", "name": name, "hint": hint, "data": data}


def state(size, time, device=0, clock="cold/time/gpu"):
    axes = [{"name": "B", "type": "int64", "value": str(size)}]
    found = {"device": device, "axis_values": axes, "is_skipped": time is None}
    if time is None:
        return found | {"summaries": None, "skip_reason": "Too big."}
    noise = summary(f"{clock}/stdev/relative", 0.25, "Noise", "percentage")
    rate = summary("cold/bw/global/bytes_per_second", 5e9, "GlobalMem BW", "byte_rate")
    return found | {"summaries": [summary(f"{clock}/mean", time), noise, rate]}


def nvbench(**benchmarks):
    devices = [{"id": 0, "name": "Big A100"}, {"id": 1, "name": "Small T4"}]
    return {
        "devices": devices,
        "benchmarks": [{"name": name, "states": states} for name, states in benchmarks.items()],
    }


RICH = result(1, 2.0, times={"compilation": 500, "framework": 20, "runtimes": [1, 2, 4]})
RICH["measurements"].append({"name": "power", "value": 70, "unit": "W"})
DOCUMENTS = {
    "t4": t4(RICH, result(2, 0, "compile", status="crashed", reason="x", objectives=["time"])),
    "triton": triton([2.0, 1.0, 4.0], [math.inf] * 3),
    "nvbench": nvbench(
        none=[state(1, None)], copy=[state(1, 2.0), state(2, None), state(1, 4.0, device=1)]
    ),
}


def test_t4_keeps_samples_metrics_and_our_extras(file):
    pruned = result(2, 9.0, status="pruned", reason="It lost.")
    sweep = wb.load(file(t4(RICH, pruned, kernel_name="k", device_name="G", emulated=True)))
    first, second = sweep.trials
    assert (sweep.kernel_name, sweep.device_name, sweep.emulated) == ("k", "G", True)
    assert (first.time, first.samples, first.compile_time) == (2e-3, (1e-3, 2e-3, 4e-3), 0.5)
    assert first.metrics == {"power (W)": 70, "framework_time (s)": 0.02}
    assert (second.status, second.reason, second.time) == ("pruned", "It lost.", 9 * 1e-3)


@pytest.mark.parametrize(
    ("failed", "status", "reason"),
    [
        (result(1, 0, "compile"), "compile_error", "compile"),
        (result(1, 0.1, "correctness"), "wrong", "wrong"),
        (result(1, 0.1, "runtime", status="ok"), "crashed", "runtime"),
        (result(1, "RuntimeFailedConfig", "runtime"), "invalid", "refused"),
        (result(1, 0.1, "odd"), "invalid", "odd"),
        (result(1, 0, status="pruned"), "invalid", "in place of a time"),
        (result(1, None, "constraints", status="timeout", reason="Slow."), "timeout", "Slow."),
    ],
)
def test_a_failed_t4_result_never_wins(file, failed, status, reason):
    sweep = wb.load(file(t4(failed, result(2, 5.0))))
    assert (sweep.trials[0].status, sweep.ties) == (status, sweep.trials[1:])
    assert reason in sweep.trials[0].reason
    assert "Ties are unknown" in repr(sweep)


def test_a_t4_result_with_no_correctness_beside_checked_ones_is_wrong(file):
    unchecked = result(1, 1.0, correctness=0)
    assert wb.load(file(t4(unchecked, result(2, 5.0)))).trials[0].status == "wrong"
    assert "no answer was checked" in wb.load(file(t4(unchecked))).warnings[0]


def test_a_t4_rate_is_not_a_time(file):
    rate = result(1, 0, measurements=[{"name": "speed", "value": 900, "unit": "GB/s"}])
    with pytest.raises(errors.FormatError, match="'speed' is not a time"):
        wb.load(file(t4(rate)), time="speed")
    with pytest.raises(errors.FormatError, match="the unit 'cycles'"):
        wb.load(file(t4(result(1, 900, unit="cycles"))))


def test_t4_needs_a_unit_from_somewhere(file):
    assert wb.load(file(t4(result(1, 2, unit="us"), timeunit=None))).best.time == 2e-6
    path = file(t4(result(1, 2), timeunit=None))
    with pytest.raises(errors.FormatError, match="unit="):
        wb.load(path)
    assert wb.load(path, unit="s").best.time == 2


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
    sweeps = load_all(folder)
    twins = [f"mul, key (128), in {each}/mul.autotune.json" for each in "BC"]
    assert list(sweeps) == ["add, key (64, torch.float32)", *twins]
    first = wb.load(folder)
    assert first.best.time == 2e-3
    assert "bad.autotune.json" in first.warnings[0]
    assert all(part in first.warnings[1] for part in ("benchmark=", "add, key", twins[1]))
    assert list(load_all(folder, benchmark="mul")) == twins
    for choice in (2, "2", twins[1], "in C"):
        assert wb.load(folder, benchmark=choice).best.time == 3e-3
    assert len(load_all(tmp_path)) == 3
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
    assert list(load_all(path, benchmark="copy")) == ["copy, device 0", "copy, device 1"]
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
    sweeps = load_all(file(nvbench(sort=[state(1, 3.0, None, "cpu_only/time/cpu")])))
    assert (sweeps["sort"].device_name, sweeps["sort"].best.time) == ("CPU", 3.0)


def test_an_option_with_no_use_is_refused(file, tmp_path):
    paths = [file(document, name) for name, document in DOCUMENTS.items()]
    paths += [SAMPLES / "sweep-v2.jsonl", SAMPLES / "graph-v2-cpu.wbl", tmp_path]
    paths.append(file({"tune_params_keys": [], "cache": {}}))
    for path in paths:
        for option in ({"time": "t"}, {"unit": "s"}, {"parameters": []}, {"decimal": ","}):
            with pytest.raises(
                errors.ArgumentValueError, match=f"no use for {next(iter(option))}="
            ):
                wb.load(path, **option)
    with pytest.raises(errors.FormatError, match="no sweep"):
        load_all(SAMPLES / "graph-v2-cpu.wbl")
    assert gc.isenabled()


@pytest.mark.parametrize("depth", [40, 1_000_000])
@pytest.mark.parametrize(
    ("kind", "old"), [("t4", '"B": 1'), ("triton", '"B": 1'), ("nvbench", '"value": "1"')]
)
def test_deep_nesting_is_refused(load, kind, old, depth):
    new = old.split(":")[0] + ":" + "[" * depth + "]" * depth
    with pytest.raises(errors.FormatError, match="limit of 32"):
        load(json.dumps(DOCUMENTS[kind]).replace(old, new).encode())


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_random_sweeps_are_read_as_written(file, kind):
    rng = random.Random(0)
    for _ in range(50):
        times = [rng.choice([None, 0, rng.uniform(1e-6, 1)]) for _ in range(rng.randrange(1, 9))]
        unit, scale = rng.choice([("seconds", 1), ("miliseconds", 1e3), ("ns", 1e9)])
        results = (
            result(n, (t or 0) * scale, "runtime" if t is None else "correct")
            for n, t in enumerate(times)
        )
        document = {
            "t4": t4(*results, timeunit=unit),
            "triton": triton(*([math.inf if t is None else t * 1e3] * 3 for t in times)),
            "nvbench": nvbench(k=[state(n, t) for n, t in enumerate(times)]),
        }[kind]
        sweep = wb.load(file(document, rng.choice(["a.csv", "b.gz"])))
        expected = pytest.approx([t or math.nan for t in times], nan_ok=True)
        assert [t.time for t in sweep.trials] == expected
        assert [t.config.kwargs["B"] for t in sweep.trials] == list(range(len(times)))
        assert all(bool(t.reason) == (t.status != "ok") for t in sweep.trials)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_any_value_in_any_place_gives_a_sweep_or_our_error(file, kind):
    rng, outcomes = random.Random(0), set()
    values = [
        None,
        True,
        0,
        -1,
        10**400,
        0.5,
        math.nan,
        "",
        "1e999",
        "os.x()",
        [],
        [[1]],
        {"a": []},
    ]
    for _ in range(1500):
        document = json.loads(json.dumps(DOCUMENTS[kind]))
        for parent, key in rng.sample(list(places(document)), 2):
            parent[key] = copy.deepcopy(rng.choice(values))
        try:
            sweep = wb.load(file(document))
            outcomes.add(repr(sweep) and (sweep.best is None or 0 < sweep.best.time < math.inf))
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_reading_json_does_not_import_pandas(tmp_path):
    (tmp_path / "t").write_text(json.dumps(DOCUMENTS["t4"]))
    code = "import sys, workbench as wb; wb.load(sys.argv[1]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "t"], check=True)


def test_public_t4_results_match_their_cache(shared):
    ours, cache = (wb.load(shared / f"sweeps/{k}_convolution_A100.json.gz") for k in ("t4", "kt"))
    for field in ("config", "status", "reported_time", "samples", "compile_time"):
        assert [getattr(t, field) for t in ours.trials] == [getattr(t, field) for t in cache.trials]


def test_public_triton_and_nvbench_files(shared):
    (sweep,) = load_all(shared / "sweeps").values()
    assert (sweep.kernel_name, len(sweep.trials)) == ("triton_chunk_fwd_kernel_o", 3)
    assert sweep.best.time == pytest.approx(0.037888e-3)
    sweeps = load_all(shared / "sweeps" / "nvbench_ref.json")
    trials = [trial for sweep in sweeps.values() for trial in sweep.trials]
    assert (len(sweeps), len(trials), sum(t.status == "ok" for t in trials)) == (10, 126, 88)
    assert not [name for trial in trials for name in trial.metrics if name.startswith("nv/")]


def test_a_range_of_floats_has_the_values_that_nvbench_prints(shared):
    sweep = wb.load(shared / "sweeps" / "nvbench_ref.json", benchmark=1, device=0)
    assert [t.config.kwargs["Duration"] for t in sweep.trials] == [n / 10_000 for n in range(11)]


def test_a_frame_keeps_a_reported_spread(file):
    frame = wb.load(file(DOCUMENTS["triton"])).to_frame()
    assert (frame.time_low[0], frame.time_high[0]) == (1e-3, 4e-3)
    assert [trial.spread for trial in wb.load(frame).trials] == [(1e-3, 4e-3), None]


def test_a_t4_time_may_have_another_name(file):
    def path(objectives, **units):
        taken = [{"name": n, "value": 2, "unit": unit} for n, unit in units.items()]
        return file(t4(result(1, 0, measurements=taken, objectives=objectives), timeunit=None))

    sweep = wb.load(path(["runtime"], latency="s", runtime="ms"))
    assert (sweep.best.time, sweep.best.metrics, sweep.warnings) == (2e-3, {"latency (s)": 2}, ())
    assert wb.load(path([], duration_us="", power="W")).best.time == 2e-6
    both = path([], gpu="us", cpu="ms")
    with pytest.raises(errors.FormatError, match="time= with one of 'gpu', 'cpu'"):
        wb.load(both)
    with pytest.raises(errors.ArgumentValueError, match="are 'gpu', 'cpu'"):
        wb.load(both, time="gup")
    assert wb.load(both, time="gpu").best.time == 2e-6


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_cut_gzip_file_with_no_rows_to_keep_is_refused(load, kind):
    with pytest.raises(errors.FormatError, match="gzip file: it is cut short"):
        load(gzip.compress(json.dumps(DOCUMENTS[kind]).encode())[:-20])
