"""`workbench compare`."""

import json
from dataclasses import replace

import pytest
from sources import SAMPLES

import workbench as wb
from workbench.cli import compare


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("a.csv", 0), ("near.csv", 0), ("fast.csv", 0), ("slow.csv", 1), ("slow.csv --margin 60%", 0)],
)
def test_compare_fails_only_on_a_real_regression(run, arguments, status):
    found, out, _ = run(f"compare a.csv {arguments}")
    assert (found, out.splitlines()[-1]) == (
        status,
        "1 regression." if status else "No regression.",
    )


def test_every_benchmark_of_two_nvbench_files_is_compared(run, shared):
    a, b = (shared / "sweeps" / f"nvbench_{name}.json" for name in ("ref", "cmp"))
    status, out, _ = run(f"compare {a} {a}")
    assert (status, out.count("\n== "), out.count("A: ")) == (0, 10, 1)
    assert run(f"compare {a} {b} --benchmark 0 --device 0")[1].count("B takes") == 1


def cache(path, device="GPU", size=64, end="}}"):
    head = {"device_name": device, "problem_size": [size, 2], "tune_params_keys": ["TILE"]}
    path.write_text(json.dumps(head)[:-1] + ', "cache": {"8": {"TILE": 8, "time": 2}' + end)


def triton_folder(path, **kernels):
    path.mkdir()
    for name, (tile, time) in kernels.items():
        rows = [[{"kwargs": {"TILE": tile}}, [time] * 3]]
        (path / f"{name}.autotune.json").write_text(json.dumps({"configs_timings": rows}))


def test_a_side_is_named_by_its_file_and_its_device(run, tmp_path):
    cache(tmp_path / "x.json")
    cache(tmp_path / "y.json")
    cache(tmp_path / "z.json", "Other")
    for name, device in (("x", "GPU"), ("y", "GPU"), ("z", "Other")):
        out = run(f"compare x.json {name}.json")[1]
        assert out.startswith(f"A: x.json (GPU)\nB: {name}.json ({device})\n\nB is the same")
    out = run("compare x.json a.csv z.json")[1]
    assert all(f"best of {name} " in out for name in ("GPU", "a.csv", "Other"))


@pytest.mark.parametrize(
    "name", ["cut.json", "killed.jsonl", "stopped.jsonl", "stopped.csv", "stopped.t4.json"]
)
def test_a_sweep_that_ended_early_does_not_pass(run, tmp_path, name):
    """Each has every config of the whole sweep, so only its ending tells."""
    cache(tmp_path / "cut.json", end=",")
    lines = (SAMPLES / "sweep-v2.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "killed.jsonl").write_text("".join(lines[:-1]))
    # This is how an interrupted sweep comes back from wb.tune.
    stopped = replace(wb.load("killed.jsonl"), start=wb.load(SAMPLES / "sweep-v2.jsonl").start)
    for ending in ("jsonl", "csv", "t4.json"):
        wb.save(stopped, f"stopped.{ending}")
    whole = "whole" + name[name.index(".") :]
    if name == "cut.json":
        cache(tmp_path / whole)
    else:
        wb.save(wb.load(SAMPLES / "sweep-v2.jsonl"), whole)
    assert run(f"compare {whole} {whole}")[0] == 0
    for side, files in (("B", f"{whole} {name}"), ("A", f"{name} {whole}")):
        status, out, _ = run(f"compare {files} --margin 90%")
        assert (status, f"{side} ended early" in out, "No regression" in out) == (1, True, False)
        assert run(f"compare {files} --margin 90% --allow-partial")[0] == 0


def test_a_table_with_only_a_part_of_the_configs_does_not_pass(run, tmp_path):
    (tmp_path / "part.csv").write_text("TILE,time_ms\n8,2\n")
    (tmp_path / "other.csv").write_text("TILE,time_ms\n8,2\n32,2\n")
    status, out, _ = run("compare a.csv part.csv")
    assert (status, "--allow-partial" in out) == (1, True)
    assert run("compare part.csv a.csv")[0] == 0
    status, out, _ = run("compare a.csv other.csv")
    assert (status, out.splitlines()[-1]) == (0, "No regression. B lacks 1 config that ran in A.")
    assert run("compare a.csv other.csv --require-all")[0] == 1


def test_a_folder_with_a_damaged_file_does_not_pass(run, tmp_path):
    for side in "xy":
        triton_folder(tmp_path / side, add=(8, 1), mul=(8, 1))
    (tmp_path / "y" / "mul.autotune.json").write_text('{"configs_')
    assert (run("compare x y")[0], run("compare x y --allow-partial")[0]) == (1, 0)


def test_configs_that_are_all_a_little_slower_fail(run, tmp_path):
    for name, factor in (("x", 1), ("y", 1.1)):
        rows = (f"{n},{factor * (n + 1):.4f}\n" for n in range(120))
        (tmp_path / f"{name}.csv").write_text("N,time_ms\n" + "".join(rows))
    status, out, _ = run("compare x.csv y.csv")
    assert (status, out.splitlines()[-1]) == (1, "120 regressions.")
    assert "B is slower overall, across 120 configs." in out
    assert run("compare y.csv x.csv")[0] == 0


def test_the_status_options_are_flags(run, tmp_path):
    (tmp_path / "s.csv").write_text("TILE,ms,status\n8,3,1\n16,2,2\n32,1,0\n")
    status, _, err = run("show s.csv")
    assert (status, "Pass --status 'status' and --ok with" in err) == (2, True)
    assert "TILE=8," in run("show s.csv --status status --ok 1")[1]
    cache(tmp_path / "x.json")
    assert run("compare x.json s.csv --status status --ok 1")[0] == 1
    assert "TILE=16," in run("show s.csv --status status --ok 1 --ok 2")[1]


def test_another_problem_size_is_said(run, tmp_path):
    cache(tmp_path / "x.json")
    cache(tmp_path / "y.json", size=128)
    assert "problem size 128 × 2" in run("compare x.json y.json")[1]


def test_an_option_goes_to_the_file_that_needs_it(run, tmp_path):
    cache(tmp_path / "x.json")
    (tmp_path / "bare.csv").write_text("TILE,gpu\n8,4\n")
    assert run("compare x.json bare.csv --time gpu --unit ms")[0] == 1


def test_a_benchmark_that_cannot_be_compared_hides_no_other(run, tmp_path):
    triton_folder(tmp_path / "x", changed=(8, 1), gone=(8, 1), slow=(8, 1))
    triton_folder(tmp_path / "y", changed=(16, 1), slow=(8, 2))
    triton_folder(tmp_path / "z", gone=(8, 1))
    for files in ("x y", "x y z"):
        status, out, _ = run(f"compare {files}")
        assert (status, out.count("Not compared")) == (1, 2)
        assert out.endswith("1 regression. B lacks 2 configs that ran in A.\n")
    assert run("compare y z")[0] == 2


def test_a_crash_is_not_taken_for_a_regression(run, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    monkeypatch.setattr(compare, "load_all", exhausted)
    status, _, err = run("compare a.csv a.csv")
    assert (status, "MemoryError" in err) == (2, True)


def test_a_kernel_with_an_old_and_a_new_file_is_not_passed(run, tmp_path):
    for side, versions in (("x", {"H1": 1}), ("y", {"H1": 1, "H2": 5}), ("z", {"H2": 5})):
        (tmp_path / side).mkdir()
        triton_folder(tmp_path / side / "H0", soft=(8, 1))
        for folder, time in versions.items():
            triton_folder(tmp_path / side / folder, mm=(8, time))
    for files in ("x y", "y x", "x z y"):
        status, _, err = run(f"compare {files}")
        assert (status, "in H2/mm.autotune.json" in err, "--benchmark" in err) == (2, True, True)
    assert run("compare y y")[0] == run("compare x y --benchmark soft")[0] == 0
    assert run("compare x z")[0] == run("compare x y/H2/mm.autotune.json")[0] == 1


@pytest.mark.parametrize(
    ("a", "b", "status"),
    [
        ("V1 P5", "P5 V1", 0),
        ("V1 P5", "P9 V1", 1),
        ("V1 P5", "P5", 0),
        ("V1 V5", "V1 V5", 0),
        ("V1", "H5", 1),
        ("V1 V5", "V5", 2),
        ("V1 P5", "H1 L5", 2),
    ],
)
def test_nvbench_devices_are_matched_by_name(run, tmp_path, a, b, status):
    """Each device is a letter for its name and a digit for its time."""
    for side, gpus in (("x", a.split()), ("y", b.split())):
        devices, states = [], []
        for n, (name, time) in enumerate(gpus):
            mean = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": int(time)}]}
            devices.append({"id": n, "name": name})
            states.append({"device": n, "summaries": [mean]})
        benchmarks = [{"name": name, "states": states} for name in ("copy", "sort")]
        (tmp_path / side).write_text(json.dumps({"devices": devices, "benchmarks": benchmarks}))
    assert run("compare x y")[0] == status
