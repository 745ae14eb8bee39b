"""Launches that are saved as machine code: Triton's, Warp's and lifted ones."""

import json
import zipfile

import numpy as np
import pytest
from sources import SAMPLES, gpu_only, listed, marked

import workbench as wb
from workbench import errors


def saved_and_loaded(work, tmp_path):
    wb.save(work, tmp_path / "launch.wbl")
    return wb.load(tmp_path / "launch.wbl")


@pytest.mark.triton
def test_a_triton_launch_keeps_what_its_code_assumes(xp, device, tmp_path):
    add = wb.kernel(pytest.importorskip("triton_kernels").add)
    x, out = xp.arange(1024, dtype="f4"), xp.zeros(1024, "f4")
    config = wb.Config({"BLOCK_SIZE": 128}, num_warps=2)
    cmd = wb.launch(add, grid=8, inputs=[x, x, out, 1024], config=config, record_cmd=True)
    loaded = saved_and_loaded(saved_and_loaded(cmd, tmp_path), tmp_path)
    assert (loaded.bounds, loaded.occupancy) == (cmd.bounds, cmd.occupancy)
    assert (loaded.kernel.source, "BLOCK_SIZE=128" in str(loaded)) == (add.source, True)
    loaded.set_param_by_name("n_elements", 512)
    for name, value in (("n_elements", 100), ("x_ptr", x[1:])):
        with pytest.raises(errors.ArgumentValueError, match=f"'{name}' needs .* multiple of 16"):
            loaded.set_param_by_name(name, value)
    if device.emulated:
        with pytest.raises(errors.DeviceError, match="machine code for sm_90 GPUs"):
            loaded.launch()
    else:
        loaded.launch()
        assert listed(loaded.args["out_ptr"])[510:514] == [1020, 1022, 0, 0]


@pytest.mark.warp
def test_a_warp_launch_is_saved_with_its_arrays(device, tmp_path):
    wp = pytest.importorskip("warp")

    @wp.kernel
    def scale(x: wp.array2d(dtype=float), by: wp.vec2):
        i, j = wp.tid()
        x[i, j] *= by[1]

    x = wp.array(np.ones((30, 20), "f4"), device=device.name)
    with wb.record() as log:
        wp.launch(scale, x.shape, [x, wp.vec2(2, 3)], device=device.name)
    loaded = saved_and_loaded(log[0], tmp_path)
    assert (loaded.bounds.grid, loaded.args["by"]) == (log[0].bounds.grid, (2, 3))
    assert wb.to_numpy(loaded.args["x"]["data"]).sum() == 1800
    for edit, words in (
        (lambda: loaded.set_dim(600), "no other grid, and no dim"),
        (lambda: loaded.set_grid(1), "made for a grid of"),
        (lambda: setattr(loaded, "block_dim", 128), "compiled for a block of"),
    ):
        with pytest.raises(errors.InvalidLaunchError, match=words):
            edit()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("cubin", lambda text: text[:2000], "cut short"),
        ("cubin", lambda text: "AAAA" * 500, "cut short"),
        ("symbol", lambda text: "\ud800", "not that kernel's"),
        ("slots", lambda slots: [*slots, [32, 8]], "not those of its cubin"),
        ("registers", lambda count: 1000, "1,000 registers"),
    ],
)
def test_damaged_machine_code_is_refused_when_it_is_loaded(tmp_path, name, change, words):
    with zipfile.ZipFile(SAMPLES / "launch-v3-lifted.wbl") as old:
        members = {each: old.read(each) for each in old.namelist()}
    manifest = json.loads(members["manifest.json"])
    manifest["kernels"][0][name] = change(manifest["kernels"][0][name])
    with zipfile.ZipFile(tmp_path / "damaged.wbl", "w") as new:
        for each, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            new.writestr(each, data)
    with pytest.raises(errors.FormatError, match=words):
        wb.load(tmp_path / "damaged.wbl")


@marked(gpu_only)
def test_a_warp_launch_that_was_saved_with_no_gpu_runs_on_one_with_no_warp(device):
    if device.arch != "sm_90":
        pytest.skip("the sample is for sm_90")
    loaded = wb.load(SAMPLES / "launch-v3-warp.wbl")
    loaded.launch()
    assert set(wb.to_numpy(loaded.args["x"]["data"]).ravel().tolist()) == {9}


@pytest.mark.nvrtc
def test_a_lifted_launch_is_inspected_on_any_device_and_runs_on_its_own(device, tmp_path):
    loaded = saved_and_loaded(wb.load(SAMPLES / "launch-v3-lifted.wbl"), tmp_path)
    assert "Machine code for sm_90 GPUs: scale(Rows, float)" in str(loaded)
    assert ("FMUL" in loaded.ir()["sass"], loaded.occupancy.registers) == (True, 10)
    assert listed(loaded.args["arg0"]["pointer_0"]) == list(range(64))
    loaded.set_param_by_name("arg0.words_8", (2, 0))
    if device.emulated or device.arch != "sm_90":
        with pytest.raises(errors.DeviceError, match="machine code for sm_90 GPUs"):
            loaded.launch()
    else:
        loaded.launch()
        assert listed(loaded.args["arg0"]["pointer_16"])[:3] == [0, 3, 0]
