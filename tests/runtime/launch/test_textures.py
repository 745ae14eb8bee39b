"""`wb.Texture` and `wb.Surface`, through everything that takes a launch.

tests/parity/texture_cases.py has their arithmetic.
"""

import gc

import numpy as np
import pytest
from sources import cpu_only, gpu_only, listed, marked

import workbench as wb
from workbench import errors
from workbench.devices.compiling.program import Program

SOURCE = """
#ifndef SKEW
#define SKEW 0
#endif
// Adds the mean of each pixel and the one to its right.
__global__ void blend(cudaTextureObject_t image, cudaSurfaceObject_t total, float scale) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    float sum = surf2Dread<float>(total, 4 * x, y, cudaBoundaryModeZero);
    sum += scale * tex2D<float>(image, x + 1.0f + SKEW, y + 0.5f);
    surf2Dwrite(sum, total, 4 * x, y, cudaBoundaryModeZero);
}
struct Table { cudaTextureObject_t values; int n; };
__global__ void fetch(Table table, float* out, int delay) {
    for (volatile int i = 0; i < delay; ++i) {}
    if (threadIdx.x < table.n) out[threadIdx.x] = tex1Dfetch<float>(table.values, threadIdx.x);
}
__global__ void mistakes(cudaTextureObject_t t, cudaSurfaceObject_t s, float* out, int which) {
    if (which == 0) *out = tex3D<float>(t, 0, 0, 0);
    if (which == 1) *out = tex2D<int>(t, 0, 0);
    if (which == 2) *out = tex2D<float>(s, 0, 0);
    if (which == 3) *out = tex2D<float>(7, 0, 0);
    if (which == 4) surf2Dwrite(1.0f, s, 4 * 37, 1);
    if (which == 5) surf2Dread(out, s, 3, 1);
    if (which == 6) surf2Dwrite((float)threadIdx.x, s, 8, 1);
    if (which == 7) surf2Dwrite((char)threadIdx.x, s, threadIdx.x, 1);
}
"""
PIXELS = np.arange(5 * 37, dtype="f4").reshape(5, 37) ** 2
BLENDED = (PIXELS + np.concatenate([PIXELS[:, 1:], PIXELS[:, -1:]], axis=1)) / 2


def blend(image, total, **options):
    inputs = [image, total, 1.0]
    return wb.launch(wb.kernel(SOURCE, name="blend"), (37, 5), inputs, block_dim=32, **options)


@pytest.fixture
def arrays(xp):
    return xp.asarray(PIXELS.copy()), xp.ones((5, 37), "f4")


@pytest.fixture
def cmd(arrays):
    return blend(wb.Texture(arrays[0], filter="linear"), wb.Surface(arrays[1]), record_cmd=True)


def total(cmd):
    return listed(cmd.args["total"].array)


@pytest.mark.parametrize("storage", ["array", "linear"])
@pytest.mark.parametrize("corner", [0, 1])
def test_each_launch_sees_the_array_as_it_is(xp, storage, corner):
    wide = xp.zeros((2, 7, 64), "f4")
    image, sums = wide[:, corner : corner + 5, corner : corner + 37]
    for _ in range(3):
        image += xp.asarray(PIXELS)
        blend(wb.Texture(image, filter="linear", storage=storage), wb.Surface(sums))
    assert listed(sums) == listed(6 * BLENDED)
    assert xp.count_nonzero(wide[1]) == sums.size


@pytest.mark.parametrize("start", [0, 1])
def test_a_texture_in_a_struct_is_fetched(xp, start):
    values, out = xp.arange(40, dtype="f4")[start : start + 30], xp.ones(32, "f4")
    wb.kernel(SOURCE, name="fetch")[1]({"values": wb.Texture(values), "n": 32}, out, 0)
    assert listed(out) == [*range(start, start + 30), 0, 0]


def test_the_packet_says_what_they_are(cmd):
    text = str(cmd.packet)
    assert "for tex2D, clamp, filtered" in text
    assert "for surf2D" in text


def test_measured_and_profiled(cmd):
    assert wb.measure(cmd).median > 0
    assert wb.profile(cmd).verdict
    assert total(cmd) == listed(np.ones((5, 37)))


def test_in_a_graph_and_its_edits(cmd, xp, tmp_path):
    same = wb.Texture(xp.asarray(PIXELS), filter="linear")
    with wb.capture() as graph:
        cmd.launch()
        blend(same, cmd.args["total"])
    first, second = graph.nodes
    graph.launch()
    first.set_param_by_name("scale", 2.0)
    second.set_param_by_name("image", wb.Texture(xp.full((2, 2), 3, "f4")))
    graph.launch()
    second.set_dim(0)
    graph.launch()
    assert wb.measure(graph).median > 0
    assert wb.profile(graph).verdict
    assert total(cmd) == listed(4 + 6 * BLENDED)
    wb.save(graph, tmp_path / "graph.wbl")
    (loaded := wb.load(tmp_path / "graph.wbl")).launch()
    assert total(loaded.nodes[0]) == listed(4 + 8 * BLENDED)


def test_saved_loaded_and_checked(xp, tmp_path):
    image, sums = xp.zeros((2, 5, 50), "f4")[:, :, 2:39]
    image[:] = xp.asarray(PIXELS)
    cmd = blend(wb.Texture(image, filter="linear"), wb.Surface(sums), record_cmd=True)
    wb.save(cmd, tmp_path / "blend.wbl")
    for device in {cmd.device.name, "cpu"}:
        (loaded := wb.load(tmp_path / "blend.wbl", device=device)).launch()
        span = wb.to_numpy(loaded.args["total"].array)
        assert listed(np.resize(span, (5, 50))[:, :37]) == listed(BLENDED)
    assert not wb.check(cmd).findings
    assert "not in the trace" in wb.trace(cmd).warnings[0]


def test_lifted_with_its_source(cmd):
    for lifted in (wb.lift(cmd), wb.lift(lambda: cmd.launch())):
        lifted.launch()
        assert total(lifted) == total(cmd) == listed(1 + BLENDED)


@pytest.mark.nvrtc
def test_machine_code_tells_of_a_surface():
    from workbench.devices.cuda.compiling import nvrtc, sass

    image = nvrtc.compile_kernel(Program(SOURCE, "k.cu", "blend"), "sm_90").cubin
    assert sass.writes_surfaces(image, "_Z5blendyyf")
    assert not sass.writes_surfaces(image, "_Z5fetch5TablePfi")


def test_tuned_in_the_worker(cmd):
    sweep = wb.tune(cmd, wb.Space(SKEW=[0, 1]), expected={"total": 1 + BLENDED}, progress=False)
    assert [t.config.kwargs["SKEW"] for t in sweep.trials if t.status == "wrong"] == [1]
    assert sweep.best.config.kwargs.get("SKEW", 0) == 0
    assert total(cmd) == listed(np.ones((5, 37)))


@pytest.mark.parametrize(
    ("shape", "dtype", "settings", "words"),
    [
        ((4, 4), "f8", {}, "two int32"),
        ((4, 4, 3), "u1", {"channels": 4}, "Pad three channels"),
        ((4, 4, 3), "u1", {"channels": 3}, "channels must be one of 1, 2, 4"),
        ((2, 2, 2, 2), "f4", {}, "1 to 3 axes"),
        ((0, 2), "f4", {}, "none of them empty"),
        ((4,), "f4", {"layered": True}, "2 to 3 axes"),
        ((4, 4), "u1", {"filter": "linear"}, "needs normalized_reads"),
        ((4, 4), "i4", {"normalized_reads": True}, "8 or 16 bits"),
        ((4, 4), "f4", {"address": "wrap"}, "needs normalized_coords"),
        ((4, 4), "f4", {"address": ["clamp"] * 3}, "one mode, or 2"),
        ((4, 4), "u1", {"border": 1}, "border must be 0"),
        ((4, 4), "f4", {"border": (1, 2)}, "one for each channel"),
        ((2, 2, 2), "f4", {"storage": "linear"}, "takes two axes"),
        ((200_000,), "f4", {"filter": "linear"}, "at most .131072"),
        ((4, 4), "f4", {"layout": ((5, 4), (4, 1))}, "spans 20 items"),
        ((4, 4), "f4", {"layout": ((4, 4), (1, 4))}, "C-contiguous"),
        ((4, 4), "f4", {"layout": "rows"}, "a shape and its strides"),
    ],
)
def test_each_rule_is_named(cmd, xp, shape, dtype, settings, words):
    with pytest.raises(errors.InvalidLaunchError, match=f"'image' is a Texture.*{words}"):
        cmd.set_param_by_name("image", wb.Texture(xp.zeros(shape, dtype), **settings))


@pytest.mark.parametrize(
    ("shape", "dtype", "words"),
    [
        ((5, 37, 4), "f4", "so for tex3D .give it channels=4"),
        ((37,), "f4", "so for tex1Dfetch"),
        ((5, 37), "u1", "gives uint8, not floats .give it normalized_reads"),
    ],
)
def test_a_texture_that_would_read_as_zeros_is_refused(arrays, xp, shape, dtype, words):
    with pytest.raises(wb.WorkbenchError, match=f"tex2D on argument 'image'.*{words}"):
        blend(wb.Texture(xp.zeros(shape, dtype)), wb.Surface(arrays[1]))


@pytest.mark.nvrtc
def test_ptx_tells_the_uses():
    from workbench.devices.cuda.compiling import nvrtc, ptx

    code = nvrtc.compile_kernel(Program(SOURCE, "k.cu", "blend"), "sm_75").ptx
    uses = {name: ptx.handle_uses(code, name) for name in ptx.ptx_entries(code)}
    assert uses["_Z5blendyyf"] == {(0, 0): {(False, "2D", True)}, (1, 0): {(True, "2D", False)}}
    assert uses["_Z5fetch5TablePfi"] == {(0, 0): {(False, "1Dfetch", True)}}


def test_other_values_are_refused(cmd, arrays):
    with pytest.raises(errors.ArgumentTypeError, match=r"needs a wb.Texture\(array\)"):
        cmd.set_param_by_name("image", arrays[0])
    with pytest.raises(errors.ArgumentTypeError, match="cannot take a Texture"):
        cmd.set_param_by_name("total", wb.Texture(arrays[0]))
    with pytest.raises(errors.InvalidLaunchError, match="C-contiguous"):
        cmd.set_param_by_name("total", wb.Surface(arrays[0].T))
    image, sums = cmd.args["image"], cmd.args["total"]
    with pytest.raises(errors.InvalidLaunchError, match="also be written through 'out'"):
        wb.kernel(SOURCE, name="mistakes")[1](image, sums, sums.array, 0)


@pytest.mark.parametrize(("name", "tools"), [("image", 1), ("total", 0)])
def test_a_bare_handle_is_refused_where_it_would_mean_nothing(cmd, tmp_path, name, tools):
    cmd.set_param_by_name(name, 3)
    uses = [wb.measure, wb.check, lambda c: wb.save(c, tmp_path / "x.wbl")]
    for use in [*uses[tools:], lambda c: wb.tune(c, wb.Space(SKEW=[0]))]:
        with pytest.raises(errors.ArgumentValueError, match=f"'{name}'.*works everywhere"):
            use(cmd)


@marked(cpu_only)
@pytest.mark.parametrize(
    ("which", "kind", "words"),
    [
        (0, "fault", "used tex3D on argument 't', which is float32[5, 37], and so for tex2D"),
        (1, "fault", "gives floats, not integers"),
        (2, "fault", "argument 's', which is a wb.Surface"),
        (3, "fault", "handle 0x7, which is no wb.Texture"),
        (4, "out_of_bounds", "x = 148, y = 1 of surface 's', which is 148 bytes × 5"),
        (5, "misaligned", "x = 3, y = 1, but x counts bytes"),
        (6, "race", "index 39 of argument 's'"),
        (7, None, ""),
    ],
)
def test_the_cpu_device_names_mistakes(arrays, which, kind, words):
    given = wb.Texture(arrays[0]), wb.Surface(arrays[1]), np.zeros(1, "f4"), which
    cmd = wb.kernel(SOURCE, name="mistakes")[1](*given, block_dim=8, record_cmd=True)
    found = [each for each in wb.check(cmd).findings if each.name != "out"]
    assert [each.kind for each in found] == ([kind] if kind else [])
    for each in found:
        assert words in each.message
        assert f"which == {which}" in SOURCE.split("\n")[each.lines[0] - 1]
    if which < 6:
        with pytest.raises(errors.KernelFaultError, match=r"surf|tex"):
            cmd.launch()


@marked(cpu_only)
def test_only_a_kernel_that_uses_what_is_not_covered_is_refused(device):
    source = """__global__ void plain() {}
    __global__ void cube(cudaTextureObject_t t, float* x) { *x = texCubemap<float>(t, 1, 0, 0); }
    __global__ void levels(cudaTextureObject_t t, float* x) { tex2DLod(x, t, 1, 0, 0); }"""
    wb.kernel(source, name="plain")[1]()
    for name, words in (("cube", "cubemaps, at line 2"), ("levels", "mipmaps, at line 3")):
        with pytest.raises(errors.CompileError, match=words):
            wb.kernel(source, name=name)


@marked(gpu_only)
def test_cupys_own_objects(xp, tmp_path):
    from cupy.cuda import runtime, texture

    def resource(data):
        element = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
        array = texture.CUDAarray(element, 37, 5, flags=runtime.cudaArraySurfaceLoadStore)
        array.copy_from(data)
        return texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array)

    modes = (runtime.cudaAddressModeClamp,) * 2, runtime.cudaFilterModeLinear
    image = texture.TextureObject(resource(PIXELS), texture.TextureDescriptor(*modes))
    surface = texture.SurfaceObject(resource(0 * PIXELS))
    cmd = blend(image, surface, record_cmd=True)
    del image
    cmd.launch()
    surface.ResDesc.cuArr.copy_to(out := xp.empty((5, 37), "f4"))
    assert listed(out) == listed(BLENDED)
    with pytest.raises(errors.ArgumentValueError, match=r"wb\.Surface"):
        wb.measure(cmd)
    with pytest.raises(errors.LiftError, match="writes to a surface"):
        wb.lift(cmd.launch)
    cmd.set_param_by_name("total", wb.Surface(out))
    assert wb.measure(cmd).median > 0
    assert wb.tune(cmd, wb.Space(SKEW=[0]), isolate=False, progress=False).best
    for refused in (lambda: wb.save(cmd, tmp_path / "x.wbl"), lambda: wb.tune(cmd, [wb.Config()])):
        with pytest.raises(errors.ArgumentValueError, match=r"wb\.Texture"):
            refused()


def test_in_a_cooperative_node(arrays):
    options = {"cooperative": True, "record_cmd": True}
    cmd = blend(wb.Texture(arrays[0], filter="linear"), wb.Surface(arrays[1]), **options)
    kernel = wb.kernel(
        """#include <cooperative_groups.h>
        __global__ void flip(cudaSurfaceObject_t s) {
            float value = surf2Dread<float>(s, 4 * threadIdx.x, blockIdx.x);
            cooperative_groups::this_grid().sync();
            surf2Dwrite(value, s, 4 * threadIdx.x, gridDim.x - 1 - blockIdx.x);
        }"""
    )
    with wb.capture() as graph:
        cmd.launch()
        kernel[5](cmd.args["total"], block_dim=37)
    graph.launch()
    assert total(cmd) == listed(1 + BLENDED[::-1])


@marked(gpu_only)
def test_a_texture_outlives_its_queued_kernel(xp):
    kernel, out = wb.kernel(SOURCE, name="fetch"), xp.zeros((4, 32), "f4")
    values = xp.arange(4 * 128, dtype="f4").reshape(4, 128)
    for n in range(4):
        kernel[1]({"values": wb.Texture(values[n]), "n": 32}, out[n], 300_000)
        gc.collect()
    assert listed(out) == listed(values[:, :32])


@marked(gpu_only)
def test_the_copies_are_not_timed(cmd, xp):
    cmd.set_param_by_name("image", wb.Texture(xp.zeros((8192, 8192), "f4"), filter="linear"))
    assert cmd.state.call.copies_arrays
    assert wb.measure(cmd).median < cmd.device.timer.once(cmd.launch)[0] / 2
