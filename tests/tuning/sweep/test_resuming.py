"""wb.tune(save=...): interrupts, kills, and files of other sweeps."""

import json
import os
import random
import signal
import time
from contextlib import ExitStack, nullcontext
from unittest import mock

import numpy as np
import pytest
from sources import SAMPLES, SAXPY, factor, run_python, start_python

import workbench as wb
from workbench import errors

SCRIPT = f"""
import sys, workbench as wb
device, path, count = sys.argv[1:]
xp = wb.set_device(device).xp
arguments = [2.0, xp.ones(64, "f4"), xp.ones(64, "f4"), 64]
cmd = wb.launch(wb.kernel({SAXPY!r}), 64, arguments, record_cmd=True,
                shared_mem=lambda meta: meta.get("BYTES", 0))
sweep = wb.tune(cmd, wb.Space(BYTES=range(int(count))), save=path)
print(len(sweep.trials))
"""

# Says on standard output which trials the sweep has gone on from. Each line is one write, so that
# a kill cannot cut it.
TELLING = r"""
import contextlib, os
from workbench.tuning.sweep import driver
driver.progress_bar = lambda *_: contextlib.nullcontext(lambda trial: os.write(
    1, f"{trial.config.kwargs['BYTES']} {trial.samples[0]!r}\n".encode()))
"""


def rows(path):
    records = (json.loads(line) for line in path.read_bytes().split(b"\n")[1:-1])
    return [(r["config"]["kwargs"]["BYTES"], r["samples"][0]) for r in records if "config" in r]


def test_no_finished_trial_is_lost_to_a_kill(device, tmp_path):
    path, rng, total, finished = tmp_path / "sweep.jsonl", random.Random(0), 600, []
    for _ in range(6):
        with start_python(TELLING + SCRIPT, device.name, path, total) as child:
            # The first kill comes as the sweep starts.
            more = len(finished) + rng.randrange(1, 30) if path.exists() else 0
            lines = [child.stdout.readline() for _ in range(more)]
            while not path.exists():
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.01))
            child.send_signal(signal.SIGKILL)
            lines += child.stdout.readlines()
        assert child.returncode == -signal.SIGKILL
        told = [(int(n), float(sample)) for n, sample in map(str.split, lines)]
        assert told[: len(finished)] == finished
        finished = rows(path)
        assert finished[: len(told)] == told
    assert 0 < len(finished) < total
    assert run_python(SCRIPT, device.name, path, total).stdout.split() == [str(total)]
    assert rows(path)[: len(finished)] == finished
    assert [trial.config.kwargs["BYTES"] for trial in wb.load(path).trials] == list(range(total))


def test_ctrl_c_in_a_script_returns_the_trials_so_far(device, tmp_path):
    path = tmp_path / "sweep.jsonl"
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with start_python(handler + SCRIPT, device.name, path, 40_000) as child:
        while child.poll() is None and not (path.exists() and len(rows(path)) > 3):
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        count, messages = child.communicate(timeout=60)
    assert 3 < int(count) <= len(rows(path)) < 40_000
    assert f"Interrupted after {int(count):,} of 40,000" in messages
    assert "Tuning saxpy" in messages
    assert ("(emulation)" in messages) == device.emulated


def test_an_interrupt_keeps_trials_and_arrays_and_the_file_resumes(cmd, tmp_path):
    marker = tmp_path / "interrupted"

    def hook(meta):
        if meta["num_warps"] == 4 and not marker.exists():
            marker.touch()
            wb.fill(meta["y"], 1)
            raise KeyboardInterrupt

    space, path = wb.Space(num_warps=[1, 2, 4], pre_hook=hook), tmp_path / "sweep.jsonl"
    with pytest.warns(wb.WorkbenchWarning, match="Interrupted after 2 of 3"):
        partial = wb.tune(cmd, space, save=path)
    assert factor(cmd) == 0
    assert partial.ended_early is wb.load(path).ended_early is True
    with path.open("ab") as file:
        file.write(b'{"config": {"num_w')
    whole = wb.tune(cmd, space, save=path)
    assert whole.ended_early is wb.load(path).ended_early is False
    assert [t.compile_time for t in whole.trials[:2]] == [t.compile_time for t in partial.trials]
    assert [t.samples for t in wb.load(path).trials] == [t.samples for t in whole.trials]


def test_a_file_of_another_sweep_is_never_mixed_in_or_overwritten(cmd, tmp_path):
    path, space = tmp_path / "sweep.jsonl", wb.Space(num_warps=[1])
    wb.tune(cmd, space, save=path)
    saved, (a, x, y, n) = path.read_bytes(), cmd.args.values()
    for kernel, dim, inputs, message in [
        (wb.kernel(SAXPY + " "), n, [a, x, y, n], "source"),
        (cmd.kernel, n, [a, x, y.reshape(2, -1), n], "arrays"),
        (cmd.kernel, n, [a, x, y, 5], "scalars"),
        (cmd.kernel, 5, [a, x, y, n], "grid"),
    ]:
        with pytest.raises(errors.FormatError, match=message):
            wb.tune(wb.launch(kernel, dim, inputs, record_cmd=True), space, save=path)
    assert path.read_bytes() == saved
    wb.tune(cmd, space, expected={"y": 2 * x}, save=tmp_path / "checked.jsonl")
    with pytest.raises(errors.FormatError, match="was ok, and no longer is"):
        wb.tune(cmd, space, expected={"y": 3 * x}, save=tmp_path / "checked.jsonl")
    path.write_text("my notes")
    with pytest.raises(errors.FormatError, match="not a sweep"):
        wb.tune(cmd, space, save=path)
    assert path.read_text() == "my notes"


def test_another_device_or_an_older_format_is_not_resumed(cmd, device, tmp_path):
    path, space = tmp_path / "sweep.jsonl", wb.Space(num_warps=[1])
    wb.tune(cmd, space, save=path, isolate=False)
    with (
        mock.patch.object(device, "description", "another model"),
        pytest.raises(errors.FormatError, match="these differ: device"),
    ):
        wb.tune(cmd, space, save=path, isolate=False)
    path.write_bytes(old := (SAMPLES / "sweep-v1.jsonl").read_bytes())
    with pytest.raises(errors.FormatError, match="format version 1"):
        wb.tune(cmd, space, save=path, isolate=False)
    assert path.read_bytes() == old


def test_a_finished_file_gives_the_same_verdict_and_can_grow(cmd, tmp_path):
    def tune(*warps):
        return wb.tune(cmd, wb.Space(num_warps=warps), save=path, isolate=False)

    path = tmp_path / "sweep.jsonl"
    first, saved = tune(1, 2, 64), path.read_bytes()
    for again in (tune(1, 2, 64), wb.load(path)):
        assert (again.trials, again.start, repr(again)) == (first.trials, first.start, repr(first))
        assert (again.source, again.versions) == (SAXPY, first.versions)
    assert len(tune(2).trials) == 1
    assert path.read_bytes() == saved
    assert tune(4, 1, 2, 64).best.config == wb.load(path).best.config
    assert [trial.config.num_warps for trial in wb.load(path).trials] == [1, 2, 64, 4]


def test_a_search_resumes_and_a_larger_budget_goes_on(cmd, tmp_path):
    cmd.block_dim = lambda meta: 1 + (meta.get("A", 0) + meta.get("B", 0) + meta.get("C", 0)) % 999
    space, path = wb.Space(A=range(1000), B=range(1000), C=range(1000)), tmp_path / "sweep.jsonl"
    few, more = (wb.tune(cmd, space, budget=n, seed=1, save=path, isolate=False) for n in (5, 12))
    configs = [trial.config for trial in more.trials]
    assert configs[:5] == [trial.config for trial in few.trials]
    assert len(set(configs)) == len(wb.load(path).trials) == 12


def test_a_timeout_is_tried_again_when_more_time_is_allowed(cmd, tmp_path):
    path, options = tmp_path / "sweep.jsonl", {"expected": {"y": 2 * cmd.args["x"]}}
    for timeout, status in [(1e-9, "timeout"), (10, "ok")]:
        wb.tune(cmd, wb.Space(num_warps=[1]), timeout=timeout, save=path, **options)
        assert [trial.status for trial in wb.load(path).trials] == [status]


def test_two_sweeps_cannot_write_one_file(cmd, tmp_path):
    path, refusals = tmp_path / "sweep.jsonl", []

    def reference(meta):
        with pytest.raises(errors.FormatError, match="Another sweep is writing") as refusal:
            wb.tune(cmd, [wb.Config()], save=path)
        refusals.append(refusal)
        return {"y": 2 * meta["x"]}

    kernel = wb.kernel(SAXPY, reference=reference)
    wb.tune(kernel[4](*cmd.args.values(), record_cmd=True), [wb.Config()], save=path)
    assert (len(refusals), len(wb.load(path).trials)) == (1, 1)


def test_a_saved_verdict_does_not_outlive_its_data(xp, tmp_path):
    source = "__global__ void k(const int* x, int* y) { *y += *x * F; }"
    x, y = xp.full(1, 2, np.int32), xp.zeros(1, np.int32)
    cmd = wb.kernel(source, defines={"F": 1})[1](x, y, block_dim=1, record_cmd=True)

    def statuses(right, name):
        options = {"expected": {"y": [right]}, "save": tmp_path / name, "isolate": False}
        sweep = wb.tune(cmd, wb.Space(F=factors), **options)
        assert sweep.trials == wb.load(tmp_path / name).trials
        return [trial.status for trial in sweep.trials]

    factors = [1, 2]
    assert statuses(2, "first") == ["ok", "wrong"]
    x -= 1
    assert statuses(1, "first") == ["ok", "wrong"]
    factors = [2, 1]
    x += 1
    assert statuses(2, "first") == ["wrong", "ok"]
    x -= 1
    factors = [1, 2, 3, 4]
    assert statuses(9, "second") == ["wrong"] * 4
    assert statuses(4, "second") == ["wrong"] * 3 + ["ok"]


@pytest.mark.parametrize("changed", ["array", "variable"])
def test_times_on_other_data_are_set_aside_and_not_reused(xp, tmp_path, changed):
    source = "__constant__ int c; __global__ void k(const int* x, int* y) { *y = *x + c + 0 * F; }"
    x, path = xp.ones(1, np.int32), tmp_path / "sweep.jsonl"
    cmd = wb.kernel(source, defines={"F": 1})[1](x, x * 0, block_dim=1, record_cmd=True)
    first, saved = wb.tune(cmd, wb.Space(F=[1, 2, 3]), save=path, isolate=False), path.read_bytes()
    if changed == "array":
        x += 1
    else:
        cmd.variables["c"] = 5
    second = wb.tune(cmd, wb.Space(F=[1, 2]), save=path, isolate=False)
    assert not {each.samples for each in first.trials} & {each.samples for each in second.trials}
    assert wb.load(path).trials == second.trials
    assert (tmp_path / "sweep.old1.jsonl").read_bytes() == saved
    assert "'sweep.old1.jsonl'" in repr(second)


def test_the_same_data_at_swapped_addresses_is_resumed(saxpy, xp, tmp_path):
    a, b, sweeps = xp.empty(64, "f4"), xp.empty(64, "f4"), []
    for x, y in ((a, b), (b, a)):
        x[:], y[:] = xp.arange(64), xp.arange(64) % 7
        cmd = saxpy[1](2.0, x, y, 64, record_cmd=True)
        sweeps.append(wb.tune(cmd, wb.Space(num_warps=[2, 4]), save=tmp_path / "sweep.jsonl"))
    assert sweeps[0].trials == sweeps[1].trials


@pytest.mark.parametrize(("kills", "status"), [(1, "ok"), (3, "crashed")])
def test_a_worker_that_is_killed_from_outside_is_not_the_configs_fault(
    cmd, tmp_path, kills, status
):
    for number in range(kills):
        (tmp_path / f"{number}.kill").touch()

    def hook(meta):
        for marker in tmp_path.glob("*.kill") if meta["num_warps"] == 2 else ():
            marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    space, path = wb.Space(num_warps=[1, 2], pre_hook=hook), tmp_path / "sweep.jsonl"
    for statuses in (["ok", status], ["ok", "ok"]):
        assert [trial.status for trial in wb.tune(cmd, space, save=path).trials] == statuses
        assert [trial.status for trial in wb.load(path).trials] == statuses


@pytest.mark.parametrize("disk", ["full", "not full"])
def test_a_compile_that_failed_for_an_outside_reason_is_tried_again(device, xp, tmp_path, disk):
    source = f"__global__ void k(int* y) {{ *y = 1 + 0 * F; }} // {tmp_path}"
    cmd = wb.kernel(source, defines={"F": 1})[1](xp.zeros(1, "i4"), block_dim=1, record_cmd=True)
    space, options = wb.Space(F=[1, 2]), {"save": tmp_path / "sweep.jsonl", "isolate": False}
    with device.compiler.in_parallel() as working, ExitStack() as stack:

        def failing(program):
            if ("F", "2") in program.defines:
                raise errors.CompileError("The linker could not write its output.")
            return working(program)

        stack.enter_context(
            mock.patch.object(device.compiler, "in_parallel", return_value=nullcontext(failing))
        )
        if disk == "full":
            stack.enter_context(
                mock.patch("tempfile.TemporaryFile", side_effect=OSError(28, "Full"))
            )
            with pytest.raises(errors.FileAccessError, match="no room for temporary files"):
                wb.tune(cmd, space, **options)
        else:
            assert wb.tune(cmd, space, **options).trials[1].status == "compile_error"
    assert [trial.status for trial in wb.tune(cmd, space, **options).trials] == ["ok", "ok"]


def test_a_mended_hook_is_tried_again(cmd, tmp_path):
    for hook, status in [(lambda meta: meta["yy"], "crashed"), (lambda meta: meta["y"], "ok")]:
        sweep = wb.tune(cmd, [wb.Config({}, pre_hook=hook)], save=tmp_path / "sweep.jsonl")
        assert sweep.trials[0].status == status


def test_a_search_with_hooks_resumes(cmd, tmp_path):
    space, path = wb.Space(num_warps=range(1, 33), pre_hook=lambda meta: None), tmp_path / "s.jsonl"
    first, saved = wb.tune(cmd, space, budget=3, save=path, isolate=False), path.read_bytes()
    assert wb.tune(cmd, space, budget=3, save=path, isolate=False).trials == first.trials
    assert path.read_bytes() == saved
