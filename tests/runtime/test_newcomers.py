"""Habits from CUDA, Numba and other tools get what they expect, or a word on what to write."""

import numpy as np
import pytest
from sources import listed

import workbench as wb
from workbench import errors

IMAGE = """__global__ void paint(int* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * 32 + x] = x;
}"""
NESTED = """struct Step { float dt; int n; }; struct Run { Step step; float* out; };
__global__ void advance(Run p) { *p.out = p.step.dt * p.step.n; }"""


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


def test_a_structs_member_is_set_and_keyed_by_name(xp):
    kernel, out = wb.kernel(NESTED), xp.zeros(1, "f4")
    cmd = kernel[1]({"step": {"dt": 1.0, "n": 3}, "out": out}, block_dim=1, record_cmd=True)
    cmd.set_param_by_name("p.step.dt", 0.5)
    with pytest.raises(wb.WorkbenchError, match="no member 'td'"):
        cmd.set_param_by_name("p.step.td", 2.0)
    cmd.launch()
    assert listed(out) == [1.5]
    tuned = wb.autotune(wb.Space(num_warps=[1, 2]), ["p.step.n"], isolate=False)(kernel)
    for dt, n in ((1.0, 3), (2.0, 3), (2.0, 4)):
        tuned[1]({"step": {"dt": dt, "n": n}, "out": out})
    assert ([key[0] for key in tuned.sweeps], listed(out)) == ([3, 4], [8])


def test_errors_say_what_to_write(cmd, tmp_path):
    with pytest.raises(errors.ArgumentTypeError, match=r"xp\.asarray"):
        cmd.set_param_by_name("x", [1.0, 2.0])
    with pytest.raises(errors.UnknownNameError, match="only if the config sets it"):
        cmd.set_dim(lambda meta: meta["LANES"])
    with pytest.raises(errors.ArgumentValueError, match=r"promises a \.xlsx file"):
        wb.save(cmd, tmp_path / "results.xlsx")
    with pytest.raises(errors.CompileError) as caught:
        wb.kernel("__global__ void k(int* y) { *y = threadidx.x; }")
    assert "does not cover" not in str(caught.value)


def test_a_notebooks_traceback_has_only_the_users_frames(saxpy, capsys):
    shell = pytest.importorskip("IPython").InteractiveShell.instance(colors="nocolor")
    try:
        shell.user_ns.update(saxpy=saxpy, x=np.zeros(4))
        shell.run_cell("def mine(): saxpy[1](1.0, x, x, 4)\nmine()")
    finally:
        shell.clear_instance()
    shown = capsys.readouterr().out
    assert ("in mine" in shown, "ArgumentTypeError: Kernel 'saxpy'" in shown) == (True, True)
    assert ("binder.py" in shown, "interactiveshell.py" in shown) == (False, False)
