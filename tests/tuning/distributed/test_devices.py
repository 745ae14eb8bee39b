"""wb.tune(devices=...), and what is the same on a cluster."""

import concurrent.futures
import threading
from unittest import mock

import numpy as np
import pytest
from clusters import (
    ENDLESS,
    FAULTS,
    HALF,
    Log,
    foreign_launch,
    misbehaving,
    numbered,
    outcomes,
    right,
    said,
    until,
)
from sources import cpu_only, factor, gpu_only, listed, marked

import workbench as wb
from workbench import errors
from workbench.devices.inventory import DeviceInfo, Inventory, compiler_for, inventory
from workbench.tuning.distributed.device_selection import DeviceSelection
from workbench.tuning.distributed.hosts import Host
from workbench.tuning.options import TuneOptions
from workbench.tuning.sweep import driver
from workbench.tuning.worker.supervisor import Supervisor

TWO = ["cpu", "cpu"]


@marked(cpu_only)
def test_each_config_runs_once_and_the_finals_on_one_device(xp, tmp_path, monkeypatch):
    cmd, log, path = numbered(xp), Log(tmp_path), tmp_path / "s.jsonl"
    timed, before_finals, trial, finals = [], [], Supervisor.trial, Supervisor.finals

    def noting_trials(supervisor, entry, best):
        timed.extend([entry.config.kwargs["N"]] if best is not None else [])
        return trial(supervisor, entry, best)

    def noting_finals(*arguments):
        before_finals.append(len(log.rows()))
        return finals(*arguments)

    monkeypatch.setattr(Supervisor, "trial", noting_trials)
    monkeypatch.setattr(Supervisor, "finals", noting_finals)
    space = wb.Space(N=range(1, 13), pre_hook=log.hook(together=2))
    sweep = wb.tune(cmd, space, devices=TWO, save=path)
    assert right(sweep) == sorted(timed) == list(range(1, 13))
    assert "Trials ran on 2 devices" in said(sweep)
    assert [t.samples for t in wb.load(path).trials] == [t.samples for t in sweep.trials]
    processes, (split,) = [row[1] for row in log.rows()], before_finals
    assert (len(set(processes[:split])), len(set(processes[split:]))) == (2, 1)
    assert listed(cmd.args["y"]) == [0] * 32
    # A finished file resumes with any number of workers.
    assert wb.tune(cmd, space, save=path).best == sweep.best
    assert len(timed) == 12


@marked(cpu_only)
def test_a_stricter_check_reaches_other_workers_and_trials_in_flight(xp, tmp_path):
    source = "__global__ void k(int* y) { if (threadIdx.x < 64) y[threadIdx.x] = threadIdx.x; }"
    y, log, proof = xp.arange(64, dtype=np.int32), Log(tmp_path), tmp_path / "proof"
    cmd = wb.kernel(source)[1](y, block_dim=lambda meta: meta.get("N", 32), record_cmd=True)

    def hold(meta):
        if meta["N"] == 34:
            until(proof.exists)

    def watch(so_far, total):
        def release():
            until(lambda: 64 in outcomes(so_far()))
            proof.touch()

        threading.Thread(target=release, daemon=True).start()

    space = wb.Space(N=[33, 34, 64, *range(35, 42)], pre_hook=log.hook(hold))
    options = TuneOptions({"y": y}, devices=TWO, progress=False)
    sweep = driver.run(cmd, space, options, watch).sweep
    assert right(sweep) == [64]
    assert not any("finals" in trial.reason for trial in sweep.trials)
    assert "No config wrote" not in said(sweep)


@marked(cpu_only)
def test_a_search_keeps_to_its_budget_and_variables_arrive(xp):
    source = "__constant__ int level; __global__ void k(int* y) { *y = level; }"
    kernel, y = wb.kernel(source), xp.zeros(1, np.int32)
    kernel.variables["level"] = 7
    cmd = kernel[1](y, block_dim=lambda meta: meta.get("N", 1), record_cmd=True)
    sweep = wb.tune(cmd, wb.Space(N=range(1, 999)), budget=20, expected={"y": [7]}, devices=TWO)
    assert len(right(sweep)) == len(sweep.trials) == 20


@marked(cpu_only)
def test_bad_options_are_refused(cmd):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        for options, message in [
            ({"executor": pool}, "distributed.Client or a Dask cluster"),
            ({"executor": "tcp://127.0.0.1:1"}, "distributed.Client or a Dask cluster"),
            ({"executor": pool, "isolate": False}, "isolate=False"),
            ({"devices": "all", "isolate": False}, "isolate=False"),
            ({"devices": "all", "executor": pool}, "not both"),
            ({"devices": ["cuda", "cuda:0"]}, "cuda:0 twice"),
            ({"devices": "cuda:0"}, "'all' or a list"),
            ({"devices": []}, "empty"),
            ({"devices": ["gpu"]}, "holds 'gpu'"),
            ({"devices": ["cpu", "cuda:999"]}, "cannot be used"),
        ]:
            with pytest.raises(wb.WorkbenchError, match=message):
                wb.tune(cmd, [wb.Config()], **options)


@marked(cpu_only)
def test_what_stops_one_worker_stops_them_all(xp):
    cmd = numbered(xp)
    with pytest.raises(errors.ArgumentTypeError, match="cannot be sent"):
        wb.tune(cmd, wb.Space(N=[1, 2], pre_hook=lambda meta: cmd.args), devices=["cpu"])
    cmd.args["mode"][0] = FAULTS
    with pytest.raises(errors.KernelFaultError, match="Start from a config that works"):
        wb.tune(cmd, wb.Space(N=[1, 2]), devices=TWO)


def gpu(index, identity, model="A", driver="1"):
    return DeviceInfo(f"cuda:{index}", identity, model, "sm_80", False, "clock", {"driver": driver})


def selection_of(own, *offers):
    selection, made = DeviceSelection(), []
    for number, devices in enumerate(offers):
        made.append(Host(f"w{number}", Inventory(devices, [])))
        selection.add(made[-1])
    selection.choose(mock.Mock(description=own, emulated=own == "CPU emulator"))
    return selection, made


def test_a_gpu_is_used_once_and_passes_to_another_worker_that_sees_it():
    selection, made = selection_of("A", [gpu(0, "x"), gpu(1, "y")], [gpu(0, "y")], [gpu(0, "z")])
    assert list(map(str, selection.devices())) == ["cuda:0 of w0", "cuda:1 of w0", "cuda:0 of w2"]
    selection.remove(made[0])
    assert list(map(str, selection.devices())) == ["cuda:0 of w2", "cuda:0 of w1"]


def test_one_model_takes_part():
    cpu = [DeviceInfo.of(wb.get_device("cpu"))]
    seen_thrice, pair = [[gpu(0, "x")]] * 3, [gpu(0, "y", "B"), gpu(1, "z", "B")]
    for own, model in [("A", "A"), ("C", "B"), ("CPU emulator", "B")]:
        selection, _ = selection_of(own, *seen_thrice, pair, cpu, cpu, cpu)
        assert {each.info.description for each in selection.devices()} == {model}
        assert "Left out cpu of w4: it is CPU emulator" in " ".join(selection.notes)
    selection, _ = selection_of("A", [gpu(0, "x"), gpu(1, "y")], [gpu(0, "z", driver="2")])
    assert "Left out cuda:0 of w1: it is A (sm_80, driver 2)" in selection.notes[0]
    with pytest.raises(errors.DeviceError, match="only the CPU device"):
        selection_of("A", cpu)


@pytest.mark.nvrtc
@marked(cpu_only)
def test_a_launch_from_the_cpu_device_has_the_packet_of_a_gpus_code(device):
    source = """#include <cuda_fp16.h>
    #include <workbench.cuh>
    enum Mode { A, B };
    struct Pair { char tag; double weight; const float* data; int sizes[3]; };
    __global__ void k(wb::bounds<2> b, char c, bool on, Mode m, float4 v, __half h, Pair p,
                      size_t n, const __half* x, Pair* more, long long* y) {}"""
    program = wb.kernel(source).definition._program("k", wb.Config())[0]
    with compiler_for(gpu(0, "x")).in_parallel() as compile_program:
        code = compile_program(program)
    assert ".target sm_80" in code.ptx
    assert (
        code.signature
        == device.executor.load(program, device.compiler.compile(program), None).signature
    )


@pytest.mark.parametrize(
    "library", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("triton", "warp")]
)
def test_other_languages_are_spread(device, library):
    cmd, space, expected = foreign_launch(library, device)
    names = TWO if device.emulated else "all"
    sweep = wb.tune(cmd, space, expected=expected, devices=names)
    assert [trial.status in ("ok", "pruned") for trial in sweep.trials] == [True] * 2


@marked(gpu_only)
def test_a_list_of_one_gpu(device, cmd, xp):
    modes = misbehaving({2: FAULTS, 3: ENDLESS, 4: HALF})
    space = wb.Space(N=range(1, 6), pre_hook=modes)
    sweep = wb.tune(numbered(xp), space, devices=["cuda:0"], timeout=2)
    assert outcomes(sweep) == {1: "ok", 2: "crashed", 3: "timeout", 4: "wrong", 5: "ok"}
    assert (sweep.device_name, sweep.emulated) == (device.description, False)
    assert "Trials ran on 1 device (cuda:0 of" in said(sweep)
    assert wb.tune(cmd, wb.Space(num_warps=[1, 2]), devices="all").best
    assert factor(cmd) == 0
    assert inventory(["cuda:0"]) == ([DeviceInfo.of(device)], [])
