"""Two Dask workers that see the same GPUs."""

import os

import pytest
from clusters import (
    ENDLESS,
    FAULTS,
    HALF,
    Log,
    assert_cleared,
    foreign_launch,
    killing,
    local_cluster,
    misbehaving,
    numbered,
    outcomes,
    right,
    said,
)
from sources import gpu_only

import workbench as wb
from workbench.devices.cuda import probe

pytestmark = [pytest.mark.dask, *gpu_only]


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(None if probe.driver().gpus == 1 else "cuda:0") as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=60)
    return cluster


def test_two_workers_on_one_gpu_use_it_once(client, device, xp, tmp_path):
    cmd, log, path = numbered(xp), Log(tmp_path), tmp_path / "s.jsonl"
    space = wb.Space(
        N=range(1, 6), pre_hook=log.hook(misbehaving({2: FAULTS, 3: ENDLESS, 4: HALF}))
    )
    before = client.run(os.getpid)
    sweep = wb.tune(cmd, space, executor=client, timeout=2, save=path)
    assert outcomes(sweep) == {1: "ok", 2: "crashed", 3: "timeout", 4: "wrong", 5: "ok"}
    assert (sweep.device_name, sweep.emulated) == (device.description, False)
    assert "Trials ran on 1 device (cuda:0 of worker" in said(sweep)
    assert len({row[0] for row in log.rows()}) == 1
    assert (client.run(os.getpid), log.running()) == (before, [])
    assert_cleared(client)
    assert wb.tune(cmd, space, timeout=2, save=path).best == sweep.best


@pytest.mark.parametrize(
    "language",
    [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("cpu", "triton", "warp")],
)
def test_a_launch_from_the_cpu_device_is_tuned_on_the_gpu(client, device, language):
    cpu = wb.set_device("cpu")
    if language == "cpu":
        cmd, space = numbered(cpu.xp), wb.Space(maxnreg=[32, 64])
        expected = {"y": cmd.args["x"]}
    else:
        cmd, space, expected = foreign_launch(language, cpu)
    sweep = wb.tune(cmd, space, expected=expected, executor=client)
    assert [(trial.status, trial.reason) for trial in sweep.trials] == [("ok", "")] * 2
    assert (sweep.device_name, sweep.emulated) == (device.description, False)
    assert all(trial.registers for trial in sweep.trials)
    assert "driver" in sweep.versions


def test_the_other_worker_takes_over_the_gpu(client, xp, tmp_path):
    kill_once = killing(3, tmp_path / "killed")
    sweep = wb.tune(numbered(xp), wb.Space(N=range(1, 6), pre_hook=kill_once), executor=client)
    assert right(sweep) == [1, 2, 3, 4, 5]
    assert "Lost worker" in said(sweep)
