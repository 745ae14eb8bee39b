"""wb.tune with Triton's configs, and kernels that come autotuned."""

import numpy as np
import pytest
from sources import gpu_only, listed, marked

import workbench as wb
from workbench import errors

triton, tl = pytest.importorskip("triton"), pytest.importorskip("triton.language")
kernels = pytest.importorskip("triton_kernels")
pytestmark = pytest.mark.triton
SUMS = list(range(1, 1001))


def test_the_classic_example_tunes_itself_once_for_each_key(vectors):
    add = wb.kernel(kernels.autotuned_add())
    for n in (1000, 1000, 500):
        add[kernels.by_blocks](*vectors, n)
    assert (listed(vectors[2]), add.best_config in add.configs) == (SUMS, True)
    assert [key[0] for key in add.sweeps] == [1000, 500]


def test_repeated_calls_follow_what_triton_assumes_of_the_arguments(vectors):
    x, y, out = vectors
    configs = [triton.Config({"BLOCK_SIZE": 512})]
    add = wb.kernel(triton.autotune(configs, key=[])(kernels.add))
    for start, n in [(0, 512), (0, 512), (1, 512), (0, 7), (0, 1), (0, 7), (1, 512), (0, 1)] * 2:
        out[:] = 0
        add[(1,)](x[start:], y, out, n)
        assert listed(out) == SUMS[start : start + n] + [0] * (1000 - n)


def test_a_launch_with_a_config_is_not_tuned_and_a_sweep_takes_the_kernels_own(vectors):
    source = kernels.autotuned_add()
    add, first = wb.kernel(source), source.configs[0]
    cmd = add[kernels.by_blocks](*vectors, 1000, config=first, record_cmd=True)
    assert not add.sweeps
    for configs in (None, source, source.configs):
        sweep = wb.tune(cmd, configs, progress=False, isolate=False)
        assert [trial.config for trial in sweep.trials] == list(add.configs)
    assert ([t.grid[0] for t in sweep.trials], listed(vectors[2])) == ([16, 8], [0] * 1000)
    plain = wb.kernel(kernels.add)[8](*vectors, 1000, 128, record_cmd=True)
    with pytest.raises(errors.ArgumentTypeError, match="no configs of its own"):
        wb.tune(plain)


def test_pruning_and_resetting(xp):
    def early(configs, named, **settings):
        assert isinstance(configs[0], triton.Config)
        return [each for each in configs if each.kwargs["BLOCK"] <= named["n"]]

    rules = {"early_config_prune": early, "perf_model": lambda BLOCK, **_: -BLOCK, "top_k": 2}
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32, 64, 256)]
    total = wb.kernel(triton.autotune(configs, ["n"], rules, reset_to_zero=["out"])(kernels.total))
    x, out = xp.ones(100, "f4"), xp.full(1, 5, "f4")
    cmd = total[lambda meta: (-(-100 // meta["BLOCK"]),)](x, out, 100, record_cmd=True)
    sweep = wb.tune(cmd, expected={"out": [100]}, prune=False, progress=False)
    assert [(t.config.kwargs["BLOCK"], t.status) for t in sweep.trials] == [(64, "ok"), (32, "ok")]
    assert ("kept 2 of the kernel's 4" in sweep.warnings[0], listed(out)) == (True, [5])


def test_an_autotuners_own_hooks_are_reported():
    with pytest.warns(errors.NoEffectWarning, match="post_hook"):
        wb.kernel(kernels.autotuned_add(post_hook=lambda *_, **__: None))


def test_each_kind_of_bad_config_is_a_row(vectors):
    @triton.jit
    def flawed(x, out, n, B: tl.constexpr, FLAW: tl.constexpr):
        tl.static_assert(FLAW != 1, "not this one")
        i = tl.program_id(0) * B + tl.arange(0, B)
        end = n // 2 if FLAW == 2 else n
        far = i.to(tl.int64) + (1 << 40) * (FLAW == 3)
        tl.store(out + far, tl.load(x + i, i < n), i < end)

    x, _, out = vectors
    out[:] = x
    cmd = wb.kernel(flawed)[8](x, out, 1000, 128, 0, record_cmd=True)
    sweep = wb.tune(cmd, wb.Space(FLAW=[0, 1, 2, 3]), progress=False)
    assert [t.status for t in sweep.trials] == ["ok", "compile_error", "wrong", "crashed"]
    assert "not this one" in sweep.trials[1].reason


@marked(gpu_only)
@pytest.mark.torch
def test_all_seven_fields(tensors, tmp_path):
    x, y, out = tensors
    cmd = wb.kernel(kernels.add)[kernels.by_blocks](x, y, out, 1000, 1024, record_cmd=True)
    file = tmp_path / "add.ttir"
    file.write_text(cmd.ir()["ttir"].replace("arith.addf", "arith.subf"))
    size = {"BLOCK_SIZE": 1024}
    configs = [
        triton.Config(size, num_warps=1),
        triton.Config(size, num_warps=1, maxnreg=32),
        triton.Config(size, num_stages=1, num_ctas=2),
        triton.Config(size, pre_hook=lambda meta: meta["y_ptr"].add_(1)),
        triton.Config(size, ir_override=str(file)),
    ]
    free, capped, *rest = wb.tune(cmd, configs, prune=False, progress=False).trials
    methods = (wb.tune(cmd, configs[:1], cache=c, progress=False).method for c in (None, "hot"))
    assert [each.endswith("with dirty L2") for each in methods] == [True, False]
    assert (free.block[0], capped.registers <= 32 < free.registers) == (32, True)
    assert [(t.status, t.grid[0]) for t in rest] == [("ok", 2), ("wrong", 1), ("wrong", 1)]
    assert listed(y) == [1] * 1000


def test_too_much_shared_memory_is_invalid(xp):
    a, out = xp.zeros((256, 256), "f2"), xp.zeros((256, 256), "f4")
    launch = wb.kernel(kernels.matmul)[kernels.by_tiles]
    with pytest.raises(errors.InvalidLaunchError, match="fewer stages"):
        launch(a, a, out, 256, 256, 256, *(256, 1) * 3, BM=64, BN=64, BK=256, num_stages=6)


def test_a_kernel_from_a_notebooks_cell(device, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import triton, triton.language as tl, workbench as wb\n"
        f"xp = wb.set_device({device.name!r}).xp; STEP = tl.constexpr(3)",
        "@triton.jit\ndef bump(v):\n    return v + STEP",
        "@triton.jit\ndef k(y, B: tl.constexpr):\n"
        "    i = tl.program_id(0) * B + tl.arange(0, B)\n    tl.store(y + i, bump(tl.load(y + i)))",
        "y = xp.zeros(64, 'i4'); grid = lambda meta: (len(y) // meta['B'],)",
        "cmd = wb.kernel(k)[grid](y, B=16, record_cmd=True)",
        "configs = [triton.Config({'B': b}) for b in (16, 32)]\n"
        "sweep = wb.tune(cmd, configs, expected={'y': y + 3}, prune=False, progress=False)",
        "cmd.launch(); print([t.status for t in sweep.trials], int(y.sum()))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    assert notebook.cells[-1].outputs[0].text == "['ok', 'ok'] 192\n"


def test_a_saved_sweep_resumes(vectors, tmp_path):
    cmd = wb.kernel(kernels.add)[kernels.by_blocks](*vectors, 1000, 128, record_cmd=True)
    space, file = wb.Space(BLOCK_SIZE=[64, 128]), tmp_path / "add.jsonl"
    first, again = (wb.tune(cmd, space, save=file, progress=False) for _ in range(2))
    np.testing.assert_array_equal(first.to_frame()["time"], again.to_frame()["time"])
    assert "tl.store" in wb.load(file).source


def test_the_key_and_the_pruning_see_keywords_and_outer_heuristics(vectors):
    def early(configs, named, **keywords):
        return configs[keywords["n_elements"] > 500 and keywords["LARGE"] :][:1]

    @triton.heuristics({"LARGE": lambda meta: meta["n_elements"] > 500})
    @triton.autotune(
        [triton.Config({"B": b}) for b in (16, 32)], ["LARGE"], {"early_config_prune": early}
    )
    @triton.jit
    def mark(out, n_elements, B: tl.constexpr, LARGE: tl.constexpr):
        tl.store(out + LARGE * 1, B)

    kernel = wb.kernel(mark)
    for n in (5, 1000):
        kernel[1](vectors[2], n_elements=n)
    assert (listed(vectors[2])[:2], [key[0] for key in kernel.sweeps]) == ([16, 32], [False, True])


def test_repeated_calls_get_the_latest_helper(xp):
    @triton.autotune([triton.Config({})], [])
    @triton.jit
    def outer(x):
        tl.store(x, tl.load(x) + step)

    x, kernel = xp.zeros(1, "i4"), wb.kernel(outer)
    for size in (1, 10):
        step = tl.constexpr(size)
        for _ in range(3):
            kernel[1](x)
    assert listed(x) == [33]


def test_a_dtype_in_a_loaded_sweep_can_be_applied(xp, tmp_path):
    @triton.jit
    def rounds(x, T: tl.constexpr):
        tl.store(x, tl.load(x).to(T))

    x = xp.full(1, 2.5, "f4")
    cmd = wb.kernel(rounds)[1](x, tl.float32, record_cmd=True)
    wb.tune(cmd, wb.Space(T=[tl.int32]), save=tmp_path / "t.jsonl", progress=False)
    cmd.set_config(wb.load(tmp_path / "t.jsonl").trials[0].config)
    cmd.launch()
    assert listed(x) == [2]
