"""A config can set a launch's block, also in a sweep and in a saved file."""

import pytest
from sources import listed

import workbench as wb
from workbench import errors

IMAGE = """__global__ void paint(int* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * 32 + x] = x;
}"""


def test_a_config_shapes_the_block(xp, tmp_path):
    out = xp.zeros((32, 32), "i4")
    cmd = wb.launch(wb.kernel(IMAGE), (32, 32), [out], block_dim=(4, 4), record_cmd=True)
    space, path = wb.Space(block_dim=[(8, 8), (32, 2)]), tmp_path / "blocks.jsonl"
    for _ in ("run", "resumed"):
        sweep = wb.tune(cmd, space, save=path, prune=False, progress=False)
        assert [(t.status, t.block) for t in sweep.trials] == [
            ("ok", (8, 8, 1)),
            ("ok", (32, 2, 1)),
        ]
    cmd.set_config(wb.load(path).trials[1].config)
    wb.save(cmd, tmp_path / "paint.wbl")
    assert wb.load(tmp_path / "paint.wbl").block_dim == cmd.block_dim == (32, 2)
    cmd.block_dim = (16, 16)
    assert (cmd.bounds.grid, cmd.config) == ((2, 2, 1), wb.Config())


def test_a_saved_size_does_not_outlive_the_setting_that_it_came_from(xp, tmp_path):
    kernel = wb.kernel("__global__ void k(int* y) { y[threadIdx.x] = TILE + MORE; }")
    sizes = {"block_dim": lambda m: m["TILE"], "TILE": 2, "MORE": 0}
    wb.save(kernel[1](xp.zeros(4, "i4"), **sizes, record_cmd=True), tmp_path / "k.wbl")
    wb.save(wb.load(tmp_path / "k.wbl"), tmp_path / "again.wbl")
    loaded = wb.load(tmp_path / "again.wbl")
    loaded.set_config(loaded.config.replace(MORE=1))
    with pytest.raises(errors.InvalidLaunchError, match="block_dim was worked out from 'TILE'"):
        loaded.set_config(loaded.config.replace(TILE=4))
    loaded.block_dim = lambda m: m["TILE"]
    loaded.set_config(loaded.config.replace(TILE=4))
    loaded.launch()
    assert listed(loaded.args["y"]) == [5] * 4
