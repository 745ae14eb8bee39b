"""A launch has the grid, the block and the settings that were meant, or is refused."""

import pytest
from sources import factor, listed, needs_clusters

import workbench as wb
from workbench import errors

SOURCE = """
#include <workbench.cuh>
#include <cooperative_groups.h>
#define ROW blockIdx.y
__device__ int row() { return ROW; }
__global__ void flat(int* out) { out[blockIdx.x] = cooperative_groups::this_thread_block().size(); }
__global__ void items(wb::bounds<1> b, int* out) { for (auto i : wb::items(b)) out[i] = 1; }
__global__ void rows(int* out) { out[row()] = 1; }
__global__ void whole(int* out) { dim3 at = blockIdx; out[at.y] = 1; }
"""


@pytest.mark.parametrize("brackets", [(4, 256), (1, 1), [4, 256], (4, 256, 0), (4, 1, 1024)])
def test_a_block_in_the_brackets_is_refused(cmd, brackets):
    with pytest.raises(errors.InvalidLaunchError, match=r"write kernel\[\d\]\(\.\.\., block_dim="):
        cmd.kernel[brackets](*cmd.args.values())
    assert factor(cmd) == 0


def test_each_kernel_of_a_source_is_judged_by_what_it_reads(xp):
    out = xp.zeros(2, "i4")
    for name in ("flat", "items"):
        with pytest.raises(errors.InvalidLaunchError, match=f"'{name}' never reads blockIdx.y"):
            wb.kernel(SOURCE, name)[1, 2](out)
    for name in ("rows", "whole"):
        assert wb.kernel(SOURCE, name)[1, 2](out, record_cmd=True).bounds.grid == (1, 2, 1)


def test_a_grid_that_is_meant_runs_and_teaches_no_short_path_to_take_a_block(xp):
    kernel = wb.kernel("__global__ void count(int* out) { if (!threadIdx.x) atomicAdd(out, 1); }")
    tuned = wb.autotune([wb.Config(num_warps=1)], key=[], isolate=False, cache=False)(kernel)
    for each in (kernel, tuned):
        out = xp.zeros(1, "i4")
        for _ in range(2):
            each[lambda meta: (2, 3)](out)
            each[2, 1, 1](out)
            wb.launch(each, grid=(2, 3), inputs=[out])
            with pytest.raises(errors.InvalidLaunchError, match="never reads blockIdx.y"):
                each[2, 3](out)
        assert listed(out) == [2 * (6 + 2 + 6)]
    kernel[2, 3](out := xp.zeros(1, "i4"), block_dim=1)
    assert listed(out) == [6]


def by_warps(meta):
    return -(-meta["n"] // (32 * meta["num_warps"]))


@pytest.mark.parametrize(
    ("block", "warps"),
    [(None, 8), (64, 2), ((32, 1), 1), (lambda m: m["n"] // 1000 * 96, 3)],
)
def test_functions_and_hooks_see_the_warps_that_the_block_has(cmd, block, warps):
    seen = []
    cmd.set_config(wb.Config(pre_hook=lambda meta: seen.append(meta["num_warps"])))
    cmd.block_dim = block
    cmd.set_grid(by_warps)
    cmd.launch()
    assert (factor(cmd), seen, cmd.bounds.grid[0]) == (2, [warps], -(-1000 // (32 * warps)))


def test_block_dim_comes_before_num_warps_for_functions_too(cmd):
    cmd.set_config(wb.Config(num_warps=8))
    cmd.set_grid(by_warps)
    with pytest.warns(errors.NoEffectWarning, match="num_warps.*block_dim"):
        cmd.block_dim = 32
    cmd.launch()
    assert factor(cmd) == 2
    cmd.set_config(None)
    sweep = wb.tune(cmd, wb.Space(block_dim=[64, 128]), isolate=False, progress=False)
    assert [trial.grid[0] for trial in sweep.trials] == [16, 8]


def test_a_block_that_is_made_from_num_warps_keeps_its_default(cmd):
    cmd.block_dim = lambda meta: (64, meta["num_warps"])
    cmd.shared_mem = lambda meta: meta["num_warps"]
    assert (cmd.block_dim, cmd.shared_mem) == ((64, 4), 4)


def test_repeated_calls_follow_a_block_that_varies(saxpy, xp):
    x, block = xp.ones(64, "f4"), lambda meta: int(meta["a"])
    for threads in (64, 64, 32, 32, 64):
        saxpy[by_warps](float(threads), x, y := xp.zeros(64, "f4"), 64, block_dim=block)
        assert listed(y) == [threads] * 64


def test_a_default_that_the_kernel_does_not_run_with_is_not_handed_out(device, xp):
    staged = wb.kernel("#define NUM_STAGES 5\n__global__ void k(int* o) { *o = NUM_STAGES; }")
    out, size = xp.zeros(1, "i4"), lambda meta: 16 * meta["num_stages"]
    with pytest.raises(errors.InvalidLaunchError, match="default num_stages=3.*Set num_stages"):
        staged[1](out, shared_mem=size)
    assert staged[1](out, shared_mem=size, num_stages=2, record_cmd=True).shared_mem == 32
    needs_clusters(device)
    with pytest.raises(errors.InvalidLaunchError, match="num_ctas=1, but a cluster has 2"):
        staged[lambda meta: 2 * meta["num_ctas"]](out, cluster_dim=2)
    staged[lambda meta: (lambda o, **_: 2 * o.size)(**meta)](out, cluster_dim=2, block_dim=1)
    assert listed(out) == [5]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("SCAEL", "Did you mean 'SCALE'"),
        ("scale", "Did you mean 'SCALE'"),
        ("USE_FASTER", "Did you mean 'USE_FAST'"),
        ("num_warp", "Did you mean 'num_warps'"),
        ("block", "block_dim"),
        ("threads", "block_dim"),
        ("smem", "shared_mem"),
    ],
)
def test_a_setting_that_looks_meant_for_another_is_refused(xp, name, advice):
    source = "#define SCALE 1\n#ifdef USE_FAST\n#endif\n__global__ void k(int* o) { *o = SCALE; }"
    kernel, out = wb.kernel(source), xp.zeros(1, "i4")
    with pytest.raises(errors.UnknownNameError, match=f"uses '{name}'.*{advice}"):
        kernel[1](out, **{name: 2})
    cmd = kernel[1](out, record_cmd=True)
    with pytest.raises(errors.UnknownNameError, match=advice):
        cmd.set_config(wb.Config({name: 2}))
    assert (listed(out), cmd.config) == ([0], wb.Config())
    cmd.set_grid(lambda meta: meta.get(name, 1))
    cmd.set_config(wb.Config({name: 2}))
    assert cmd.bounds.blocks == 2


def test_an_override_that_would_not_run_is_refused(cmd):
    with pytest.raises(errors.InvalidLaunchError, match="would not run.*not 'kernel.amdgcn'"):
        cmd.set_config(wb.Config(ir_override="kernel.amdgcn"))
    assert cmd.config == wb.Config()


def test_a_misspelt_define_is_refused(device):
    source = """#ifndef SCALE
    #define SCALE 1
    #endif
    template <int SCALES> __global__ void k(int* y) {
    #ifdef DEBUG
        *y = SCALE * SCALES;
    #endif
    }
    int main() { return SCALE_ON_HOST; }"""
    for given in ({"defines": {"SCAEL": 2}}, {"options": ["-DSCAEL=2"]}):
        with pytest.raises(errors.UnknownNameError, match="'SCAEL'.*Did you mean 'SCALE'"):
            wb.kernel(source, "k<1>", **given)
    others = dict.fromkeys(("NDEBUG", "_DEBUG", "SCALE_ON_HOST", "UNRELATED"), 1)
    assert wb.kernel(source, "k<SCALEX>", defines={"SCALEX": 2, **others}).signature
