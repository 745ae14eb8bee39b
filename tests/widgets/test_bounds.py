import numpy as np
import pytest
from sources import SHAPE, listed, needs_clusters

import workbench as wb

OWNERS = """
#include <workbench.cuh>
__global__ void owners(wb::bounds<2> b, int* owner) {
    for (auto item : wb::items(b)) owner[item] = wb::thread_index();
}
"""


def readout(user):
    return user.dom.select_one(".wb-readout").get_text("\n")


def titles(user):
    return [each.get_text() for each in user.dom.select(".wb-panes .wb-chart-title b")]


def test_the_controls_change_the_real_launch(use, device, xp):
    needs_clusters(device)
    out = xp.zeros(3, np.int32)
    launch = wb.launch(wb.kernel(SHAPE, grid_stride=True), 1000, [out], record_cmd=True)
    user = use(launch)
    for name, text in {"dim": "1e6", "block": "100", "max_blocks": "12", "cluster": "4"}.items():
        user.type(name, text)
    user.press("Replay")
    assert listed(out) == [12, 100, 4]
    user.press("Threads")
    assert "4 of 32 lanes" in user.text
    assert "834 passes" in user.text
    for name in ("max_blocks", "cluster", "dim", "block"):
        user.type(name, "")
    user.press("Replay")
    assert listed(out) == [4, 256, 1]


def test_a_block_that_the_config_decides_can_still_be_tuned(use, cmd):
    user = use(cmd)
    user.type("block", "100")
    user.type("threads per block", "64")
    assert (cmd.block_dim, cmd.config) == (64, wb.Config(num_warps=2))
    cmd.set_config(wb.Config(num_warps=4))
    assert cmd.block_dim == 128


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("block", "2048", "over the limit of 1,024"),
        ("block", "0", "at least 1"),
        ("block", "256,256", "could be one number or several"),
        ("dim", "-4", "whole number from 0 up"),
        ("dim", "2^60", "the limit is 2,147,483,647"),
        ("dim", "1x2x3x4x5", "axes"),
        ("cluster", "3", "cluster"),
        ("SMs", "0", "from 1 to 1,024"),
    ],
)
def test_an_invalid_value_is_explained_in_place(use, cmd, name, text, message):
    user, before = use(cmd), cmd.bounds
    user.type(name, text)
    alert = user.control(name).find_parent("label").find_next_sibling()
    assert message in alert.get_text()
    user.cell("point", "block", 3)
    assert (cmd.bounds, user.control(name)["aria-invalid"]) == (before, "true")


def test_pointing_gives_the_arithmetic_and_draws_nothing_else(use, cmd):
    user = use(cmd)
    user.cell("point", "block", 232)
    assert readout(user).splitlines() == [
        "blockIdx 3, threadIdx 232: warp 7, lane 8, idle",
        "threadIdx.x = 232 = 7 × 32 + 8",
        "i = blockIdx.x * blockDim.x + threadIdx.x = 3 × 256 + 232 = 1,000 ≥ 1,000",
    ]
    assert len(user.sent[-1]["parts"]) == 1
    user.cell("point", "grid", 3)
    assert "Block 3: 256 threads, 24 idle" in readout(user)
    user.cell("point", "grid", -1)
    assert "threadIdx 231" in readout(user)


def test_the_thread_that_is_named_is_the_one_that_ran(use, xp):
    owner = xp.zeros((30, 50), np.int32)
    kernel = wb.kernel(OWNERS, grid_stride=True)
    launch = wb.launch(kernel, (30, 50), [owner], block_dim=96, max_blocks=4, record_cmd=True)
    user = use(launch)
    user.press("Replay")
    user.cell("zoom", "grid", 2)
    user.cell("point", "block", 40)
    ran = np.flatnonzero(wb.to_numpy(owner) == 2 * 96 + 40)
    assert f"{len(ran)} work items" in readout(user)
    assert f"= {ran[0]} < 1,500, then every 384 up to {ran[-1]:,}" in readout(user)
    assert f"the item at ({ran[0] // 50}, {ran[0] % 50})" in readout(user)


def test_it_zooms_from_a_billion_threads_to_a_lane(use, cmd, device):
    needs_clusters(device)
    cmd.set_dim(2**30)
    cmd.cluster_dim = 4
    user = use(cmd)
    assert "A cell is 8,192 blocks" in user.text
    user.cell("zoom", "grid", 2)
    assert titles(user)[0] == "Blocks 16,384 to 24,575"
    user.cell("zoom", "grid", 1)
    user.cell("zoom", "grid", 3)
    user.cell("zoom", "cluster", 1)
    assert titles(user) == ["Cluster 4,103", "Block 16,413"]
    user.cell("zoom", "block", 70)
    user.cell("zoom", "warp", 9)
    assert titles(user) == ["Warp 2", "Lane 9 takes 1 work item"]
    assert f"= {16413 * 256 + 73:,} <" in readout(user)
    for _ in range(5):
        user.press("Zoom out")
    assert (titles(user)[0], user.enabled("Zoom out")) == ("Grid", False)


@pytest.mark.parametrize(
    ("dim", "block"),
    [
        (0, 256),
        (1, 1),
        (2**38, 1024),
        ((9, 10**6), (1, 1024)),
        ((999,) * 3, (8, 8, 16)),
        ((5, 5, 99), (1, 1, 64)),
    ],
)
def test_the_picture_stays_small_at_any_size_and_level(use, cmd, dim, block):
    cmd.state = cmd.state.with_sizes(dim=dim, block_dim=block)
    user = use(cmd.bounds)
    for level in ("Block", "Warp", "Lane", "Grid") if dim else ():
        user.press(level)
        assert (user.errors, len(str(user.dom)) < 30_000) == ("", True)
    assert ("nothing runs" in user.text) == (dim == 0)


def test_waves_follow_the_sms_and_the_occupancy(use, cmd, device):
    cmd.set_dim(256 * 170)
    user = use(cmd)
    assert user.control("SMs")["value"] == str(device.limits.multiprocessors or 132)
    user.type("SMs", "10")
    wave = 10 * cmd.occupancy.blocks_per_sm
    assert f"Wave {170 // wave + 1}: {170 % wave} of {wave} slots" in user.text


def test_occupancy_for_any_architecture_and_what_if_values(use, cmd):
    user = use(cmd)
    user.type("architecture", "sm_86")
    user.type("registers", "128")
    assert user.verdict.endswith("what-if values: Occupancy is 33% on sm_86, limited by registers.")
    assert all(words in user.text for words in ("2 blocks, 16 of 48 warps", "holds 2 blocks"))
    user.type("shared bytes", "60000")
    assert "limited by shared memory" in user.text
    user.type("threads", "2000")
    assert ("from 1 to 1,024" in user.errors, cmd.block_dim, cmd.shared_mem) == (True, 256, 0)
    assert "50% on sm_90, limited by registers" in use(wb.occupancy("sm_90", 256, 64)).text


@pytest.mark.nvrtc
def test_registers_come_from_a_gpus_compiler_on_either_device(use, cmd, device):
    kernel = wb.kernel(
        "__global__ void k(int* x) { __shared__ int s[99]; s[*x] = 1; *x = s[x[1]]; }"
    )
    built = kernel.definition.cross_compile(device.arch, wb.Config(), False)
    launch = wb.launch(kernel, 1, [device.xp.zeros(2, "i4")], record_cmd=True)
    assert launch.occupancy.registers == built.registers
    user = use(launch)
    user.press("Occupancy")
    assert f"per thread {built.registers} shared memory per block 396 B" in user.text


def test_an_empty_box_takes_back_only_what_was_typed(use, cmd):
    user = use(cmd)
    cmd.set_dim(500)
    user.type("dim", "400")
    user.type("dim", "300")
    use(cmd).type("dim", "")
    assert cmd.bounds.size == 500


@pytest.mark.nvrtc
def test_code_that_another_architecture_refuses_is_compiled_for_it_once(use, device, monkeypatch):
    from workbench.devices.cuda.compiling import nvrtc

    calls, assemble = [], nvrtc.assemble
    monkeypatch.setattr(nvrtc, "assemble", lambda *args: calls.append(args[1]) or assemble(*args))
    kernel = wb.kernel("#if __CUDA_ARCH__ == 750\n#error too old\n#endif\n__global__ void k() {}")
    user = use(wb.launch(kernel, 1, record_cmd=True))
    user.type("architecture", "sm_75")
    user.type("block", "64")
    assert (calls.count("sm_75"), "too old" in user.text) == (1, True)


def test_a_cooperative_launch_says_so_and_takes_the_resident_grid(use, saxpy, vectors):
    cmd = saxpy[4](2.0, *vectors[:2], 1000, cooperative=True, record_cmd=True)
    user = use(cmd)
    user.type("grid", "resident")
    assert cmd.bounds.blocks == cmd.resident_blocks
    user.press("Threads")
    assert "all blocks are resident at once" in user.text
