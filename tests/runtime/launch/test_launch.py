"""Bounds, clusters, shared memory, streams, adjoints and configs."""

import numpy as np
import pytest
from sources import ADJOINT, SHAPE, factor, listed, needs_clusters

import workbench as wb
from workbench import errors

pytestmark = pytest.mark.usefixtures("device")

VISIT = """
#include <workbench.cuh>
__global__ void visit(wb::bounds<N> b, int* hits, long long* coordinates) {
    for (auto item : wb::items(b)) {
        atomicAdd(&hits[item], 1);
        for (int axis = 0; axis < N; ++axis) coordinates[item * N + axis] = item[axis];
    }
}
"""


def shape_launch(xp, source=SHAPE, **options):
    out = xp.zeros(3, np.int32)
    cmd = wb.launch(wb.kernel(source), inputs=[out], record_cmd=True, **options)
    return cmd, lambda: cmd.launch() or listed(out)


def test_recording_does_not_run_and_replay_does(cmd):
    assert factor(cmd) == 0
    assert (cmd.bounds.grid, cmd.bounds.block) == ((4, 1, 1), (256, 1, 1))
    assert (cmd.bounds.shape, cmd.bounds.size, cmd.bounds.idle_threads) == ((1000,), 1000, 24)
    assert (cmd.block_dim, cmd.cluster_dim, cmd.max_blocks, cmd.shared_mem) == (256, 1, 0, 0)
    assert (cmd.adjoint, cmd.grid_stride, cmd.config) == (False, False, wb.Config())
    cmd.launch()
    cmd.launch()
    assert factor(cmd) == 4


def test_three_dimensional_plain_kernel(xp):
    kernel = wb.kernel("""__global__ void k(int* out, int w, int h, int d) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        int z = blockIdx.z * blockDim.z + threadIdx.z;
        if (x < w && y < h && z < d) out[(z * h + y) * w + x] += 100 * z + 10 * y + x;
    }""")
    out = xp.zeros((3, 5, 9), np.int32)
    cmd = wb.launch(kernel, (9, 5, 3), [out, 9, 5, 3], block_dim=(4, 2, 2), record_cmd=True)
    cmd.launch()
    z, y, x = np.indices(out.shape)
    assert listed(out) == (100 * z + 10 * y + x).tolist()
    assert (cmd.bounds.grid, cmd.bounds.idle_threads) == ((3, 3, 2), 18 * 16 - 135)


@pytest.mark.parametrize("shape", [(1001,), (7, 33), (3, 5, 19), (2, 3, 5, 7)])
@pytest.mark.parametrize("max_blocks", [None, 0, 2])
def test_bounds_kernels_visit_each_item_once(xp, shape, max_blocks):
    kernel = wb.kernel(VISIT, defines={"N": len(shape)}, grid_stride=max_blocks is not None)
    hits, where = xp.zeros(shape, np.int32), xp.zeros((*shape, len(shape)), np.int64)
    cmd = wb.launch(
        kernel, shape, [hits], [where], block_dim=32, max_blocks=max_blocks or 0, record_cmd=True
    )
    cmd.launch()
    assert listed(hits) == np.ones(shape).tolist()
    assert listed(where) == np.moveaxis(np.indices(shape), 0, -1).tolist()
    assert cmd.bounds.grid == (max_blocks or -(-hits.size // 32), 1, 1)
    frame = cmd.packet.to_frame()
    assert frame.half.tolist() == ["bounds", "forward", "forward"]
    assert frame.value[0] == {"shape": shape, "size": hits.size}
    assert list(cmd.args) == ["hits", "coordinates"]


COUNT = """
#include <workbench.cuh>
__global__ void tail(wb::bounds<1> b, long long* last) {
    for (auto i : wb::items(b)) if (i >= b.size - 2) last[b.size - 1 - i] = i;
}
"""


def test_the_lean_grid_folds_into_three_dimensions(device, xp):
    last = xp.zeros(2, np.int64)
    cmd = wb.launch(wb.kernel(COUNT), 2**24 + 5, [last], record_cmd=True)
    assert cmd.bounds.grid == (65536, 2, 1)
    size = 2**24 + 5 if device.emulated else 2**32 + 5
    cmd.set_dim(size)
    cmd.launch()
    assert listed(last) == [size - 1, size - 2]

    cmd.set_dim(2**24 * 65535**2)
    assert (cmd.bounds.grid, cmd.bounds.idle_threads) == ((65536, 65535, 65535), 0)
    before = bytes(cmd.packet)
    for too_many in (2**24 * 65535**2 + 1, 2**64):
        with pytest.raises(RuntimeError, match="grid_stride=True"):
            cmd.set_dim(too_many)
    assert (cmd.bounds.size, bytes(cmd.packet)) == (2**24 * 65535**2, before)


def test_bounds_kernels_refuse_what_they_cannot_index(xp):
    cmd = wb.launch(wb.kernel(COUNT), 8, [xp.zeros(2, np.int64)], record_cmd=True)
    with pytest.raises(errors.InvalidLaunchError, match="1 axis"):
        cmd.set_dim((2, 4))
    with pytest.raises(errors.InvalidLaunchError, match="one-dimensional"):
        cmd.block_dim = (4, 4)
    with pytest.raises(errors.ArgumentTypeError, match="Put it first"):
        wb.kernel("#include <workbench.cuh>\n__global__ void k(int a, wb::bounds<1> b) {}")


def test_an_empty_launch_runs_nothing_until_it_is_given_work(cmd):
    empty = wb.launch(cmd.kernel, 0, list(cmd.args.values()), record_cmd=True)
    empty.launch()
    assert (factor(cmd), empty.bounds.size, empty.bounds.idle_threads) == (0, 0, 0)
    empty.set_dim(1000)
    empty.launch()
    assert factor(cmd) == 2


def test_large_sizes_cover_every_item_or_are_refused(cmd):
    cmd.set_dim(2**31 + 1)
    assert cmd.bounds.grid == (2**23 + 1, 1, 1)
    with pytest.raises(errors.GridOverflowError, match="2,147,483,647"):
        cmd.block_dim = 1
    with pytest.raises(errors.GridOverflowError, match="along y"):
        cmd.set_dim((1, 65536))
    assert (cmd.bounds.size, cmd.block_dim) == (2**31 + 1, 256)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("block_dim", 0, "at least 1"),
        ("block_dim", 1025, "limit of 1,024"),
        ("block_dim", (1, 1, 65), "does not fit"),
        ("block_dim", 64.0, "integer"),
        ("block_dim", (1, 1, 1, 1), "1 to 3 axes"),
        ("max_blocks", 2, "grid_stride=True"),
        ("max_blocks", -1, "at least 0"),
        ("cluster_dim", 3, "must divide|sm_90"),
        ("cluster_dim", 32, "limit of 16|sm_90"),
        ("shared_mem", -1, "at least 0"),
    ],
)
def test_a_refused_shape_changes_nothing(cmd, name, value, message):
    before = cmd.bounds, getattr(cmd, name)
    with pytest.raises(wb.WorkbenchError, match=message):
        setattr(cmd, name, value)
    assert (cmd.bounds, getattr(cmd, name)) == before


def test_exactly_one_of_dim_and_grid(cmd):
    for sizes in ({}, {"dim": 4, "grid": 4}):
        with pytest.raises(errors.InvalidLaunchError, match="exactly one"):
            wb.launch(cmd.kernel, inputs=list(cmd.args.values()), **sizes)
    for bad in (-1, 2.5, None, "8", True):
        with pytest.raises(wb.WorkbenchError, match="dim"):
            cmd.set_dim(bad)


def test_a_plain_grid_stride_kernel_is_capped(xp):
    source = """__global__ void k(int* x, int n) {
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            ++x[i];
    }"""
    x = xp.zeros(5000, np.int32)
    cmd = wb.launch(wb.kernel(source, grid_stride=True), 5000, [x, 5000], record_cmd=True)
    cmd.max_blocks = 3
    cmd.launch()
    assert (cmd.bounds.grid, cmd.bounds.passes, cmd.bounds.idle_threads) == ((3, 1, 1), 7, 0)
    assert set(listed(x)) == {1}


def test_functions_of_meta_follow_arguments_and_config(cmd):
    cmd.set_dim(lambda meta: meta["n"])
    cmd.block_dim = lambda meta: meta.get("WIDTH", 100)
    cmd.set_param_by_name("n", 250)
    assert cmd.bounds.grid == (3, 1, 1)
    cmd.set_config(wb.Config({"WIDTH": 50}))
    assert cmd.bounds.grid == (5, 1, 1)
    with pytest.raises(errors.ArgumentValueError, match="dim"):
        cmd.set_param_at_index(3, -5)
    with pytest.raises(errors.UnknownNameError, match="meta has no 'm'"):
        cmd.set_dim(lambda meta: meta["m"])
    assert (cmd.args["n"], cmd.bounds.size) == (250, 250)


def test_grid_syntax_takes_names_options_and_settings(cmd):
    x, y = cmd.args["x"], cmd.args["y"]
    with wb.record() as log:
        cmd.kernel[lambda m: -(-m["n"] // (32 * m["num_warps"]))](1.0, x, n=1000, y=y, num_warps=2)
    assert (factor(cmd), log[0].bounds.grid, log[0].block_dim) == (1, (16, 1, 1), 64)
    with pytest.raises(errors.ArgumentTypeError, match="lacks argument 'n'"):
        cmd.kernel[4](1.0, x, y)
    with pytest.raises(errors.ArgumentTypeError, match="'a' twice"):
        cmd.kernel[4](1.0, x, y, 1000, a=2.0)
    with pytest.raises(errors.ArgumentTypeError, match="needs a grid"):
        cmd.kernel(1.0, x, y, 1000)


def test_only_fields_that_were_set_shape_the_launch(xp):
    cmd, run = shape_launch(xp, dim=1024, config=wb.Config({}))
    assert run() == [4, 256, 1]
    cmd.set_config(wb.Config({}, num_warps=4))
    assert run() == [8, 128, 1]
    with pytest.warns(errors.NoEffectWarning, match="num_warps.*block_dim"):
        cmd.block_dim = 512
    assert run() == [2, 512, 1]
    cmd.block_dim = None
    assert run() == [8, 128, 1]


def test_the_kernel_reads_its_own_cluster_size(device, xp):
    needs_clusters(device)
    cmd, run = shape_launch(xp, grid=16, block_dim=32, config=wb.Config({}, num_ctas=2))
    assert run() == [16, 32, 2]
    cmd.set_config(None)
    for size in (4, 16, 1):
        cmd.cluster_dim = size
        assert run() == [16, 32, size]
    out = cmd.args["out"]
    wb.kernel(SHAPE, cluster_dim=8)[8](out)
    assert listed(out) == [8, 256, 8]


def test_a_cluster_fixed_in_the_source(device, xp):
    needs_clusters(device)
    cmd, run = shape_launch(xp, SHAPE.replace("void", "void __cluster_dims__(2, 1, 1)"), grid=4)
    assert (cmd.cluster_dim, run()) == (2, [4, 256, 2])
    with pytest.raises(errors.InvalidLaunchError, match="fixes the cluster"):
        cmd.cluster_dim = 4


def test_bounds_kernels_round_to_whole_clusters(device, xp):
    needs_clusters(device)
    hits, where = xp.zeros(300, np.int32), xp.zeros(300, np.int64)
    for stride, cap, blocks in ((False, 0, 12), (True, 0, 12), (True, 7, 4)):
        kernel = wb.kernel(VISIT, defines={"N": 1}, grid_stride=stride, cluster_dim=4)
        cmd = wb.launch(kernel, 300, [hits, where], block_dim=32, max_blocks=cap, record_cmd=True)
        cmd.launch()
        assert cmd.bounds.grid == (blocks, 1, 1)
    assert set(listed(hits)) == {3}
    with pytest.raises(errors.InvalidLaunchError, match="less than one cluster"):
        cmd.max_blocks = 3


def test_launch_bounds_limit_the_block(xp):
    cmd, _ = shape_launch(xp, SHAPE.replace("void", "void __launch_bounds__(256)"), grid=1)
    with pytest.raises(errors.InvalidLaunchError, match="own limit of 256"):
        cmd.block_dim = 288


def test_dynamic_shared_memory_opts_in_up_to_the_limit(device, xp):
    kernel = wb.kernel("""__global__ void k(int* out, int bytes) {
        __shared__ int fixed[4];
        extern __shared__ char rest[];
        fixed[threadIdx.x] = 40; rest[bytes - 1 - threadIdx.x] = 2;
        __syncthreads();
        if (threadIdx.x == 3) *out += fixed[0] + rest[bytes - 1];
    }""")
    out, most = xp.zeros(1, np.int32), device.limits.max_shared_mem - 16
    cmd = wb.launch(
        kernel, 4, [out, 49152], block_dim=4, shared_mem=lambda m: m["bytes"], record_cmd=True
    )
    cmd.launch()
    cmd.set_param_by_name("bytes", most)
    with pytest.raises(errors.InvalidLaunchError, match=f"{device.limits.max_shared_mem:,}"):
        cmd.set_param_by_name("bytes", most + 1)
    cmd.launch()
    assert listed(out) == [84]
    assert (cmd.occupancy.blocks_per_sm, cmd.occupancy.limiter) == (1, "shared_mem")


def test_adjoint_launch_has_both_halves(cmd, xp):
    kernel = wb.kernel(ADJOINT, adjoint="saxpy_back")
    x, y = cmd.args["x"], cmd.args["y"]
    adj_x, adj_y = xp.zeros(1000, np.float32), xp.ones(1000, np.float32)
    back = wb.launch(
        kernel, 1000, [2.0, x], [y, 1000], [0, adj_x], [adj_y, 0], adjoint=True, record_cmd=True
    )
    assert back.packet.to_frame().half.tolist() == ["forward"] * 4 + ["adjoint"] * 4
    back.launch()
    back.set_param_by_name("y", 2 * adj_y, adjoint=True)
    back.set_param_at_index(0, 0.25, adjoint=True)
    back.set_param_at_index(0, 3.0)
    with wb.capture() as graph:
        back.launch()
    graph.launch()
    graph.nodes[0].set_param_at_index_from_ctype(0, 0.5, adjoint=True)
    graph.launch()
    assert (set(listed(adj_x)), factor(cmd), back.adjoint) == ({2 + 6.25 + 6.5}, 0, True)
    with pytest.raises(errors.ArgumentTypeError, match="4 adjoint arguments"):
        wb.launch(kernel, 1000, [2.0, x, y, 1000], adjoint=True)


def test_adjoint_mistakes(cmd):
    values = list(cmd.args.values())
    with pytest.raises(errors.ArgumentValueError, match="no backward kernel"):
        wb.launch(cmd.kernel, 4, values, adjoint=True)
    with pytest.raises(errors.ArgumentValueError, match="adjoint=True"):
        wb.launch(cmd.kernel, 4, values, adj_inputs=values)
    with pytest.raises(errors.ArgumentTypeError, match="forward parameters"):
        wb.kernel(ADJOINT + "__global__ void odd(int a) {}", "saxpy", adjoint="odd")


def test_streams(cmd, device):
    first, second = device.create_stream(), device.create_stream()
    device.synchronize()
    recorded = wb.launch(cmd.kernel, 1000, list(cmd.args.values()), stream=first, record_cmd=True)
    recorded.launch()
    first.synchronize()
    cmd.launch(second)
    with second:
        cmd.launch()
    assert factor(cmd) == 6
    with pytest.raises(errors.ArgumentTypeError, match="create_stream"):
        cmd.launch("fast")


def test_num_stages_is_a_macro(xp):
    body = "__global__ void k(int* x) { *x = NUM_STAGES; }"
    own = "#ifndef NUM_STAGES\n#define NUM_STAGES 9\n#endif\n" + body
    x = xp.zeros(1, np.int32)
    for source, settings, value in ((body, {}, 3), (own, {}, 9), (own, {"num_stages": 3}, 3)):
        wb.kernel(source)[1](x, **settings)
        assert listed(x) == [value]


def test_pre_hook_runs_before_each_launch_with_meta(cmd):
    seen = []

    def hook(meta):
        seen.append((meta["a"], meta["num_warps"]))
        wb.fill(meta["y"], 0)

    cmd.set_config(wb.Config({}, num_warps=2, pre_hook=hook))
    cmd.launch()
    cmd.set_param_by_name("a", 5.0)
    cmd.launch()
    assert (seen, factor(cmd)) == ([(2.0, 2), (5.0, 2)], 5)


@pytest.mark.parametrize("settings", [{"num_stages": 2}, {"UNUSED": 4}])
def test_a_setting_with_no_effect_is_reported(cmd, settings):
    with pytest.warns(errors.NoEffectWarning, match=next(iter(settings))) as caught:
        cmd.set_config(wb.Config().replace(**settings))
    assert caught[0].filename == __file__


def test_a_config_that_changes_the_signature_is_refused(xp):
    kernel = wb.kernel("__global__ void k(T* x) { *x = 1; }", defines={"T": "float"})
    cmd = wb.launch(kernel, 1, [xp.zeros(1, np.float32)], record_cmd=True)
    with pytest.raises(errors.InvalidLaunchError, match=r"\(float\* x\) to \(int\* x\)"):
        cmd.set_config(wb.Config({"T": "int"}))
    with pytest.raises(errors.CompileError):
        cmd.set_config(wb.Config({"T": "no such type"}))
    assert cmd.config == wb.Config()


def test_work_and_idle_threads_are_shown_only_if_dim_gave_them(cmd):
    assert "24 of 1,024 threads" in str(cmd.bounds)
    cmd.set_grid(4)
    assert str(cmd.bounds).split() == ["Bounds", "grid", "4", "blocks", "block", "256", "threads"]
