"""`wb.lift` of kernels that only the driver knows."""

import ctypes
import warnings

import numpy as np
import pytest
from sources import gpu_only, listed, run_python

import workbench as wb
from workbench import errors

pytestmark = gpu_only
REPLAY = """
import sys, workbench as wb
cmd = wb.load(sys.argv[1])
cmd.launch()
print(wb.to_numpy(cmd.args[sys.argv[2]]).sum(), {"torch", "triton"} & sys.modules.keys())
"""


@pytest.fixture
def torch(device):
    return pytest.importorskip("torch")


def raw_kernel(xp, source, name):
    module = xp.RawModule(code=source, name_expressions=[name])
    return module.get_function(name), module


def test_a_kernel_is_typed_edited_measured_tuned_profiled_and_saved(xp, tmp_path):
    source = """__global__ void scale(const float* x, float* y, float by, int n) {
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            y[i] = by * x[i];
    }"""
    (scale, _), x, y = (
        raw_kernel(xp, source, "scale"),
        xp.ones((10, 100), "f4"),
        xp.zeros(1000, "f4"),
    )
    cmd = wb.lift(lambda: scale((4,), (128,), (x, y, np.float32(3), np.int32(1000))), "scale")
    assert str(cmd.kernel.signature) == "(float const* arg0, float* arg1, float arg2, int arg3)"
    assert (cmd.args["arg0"].shape, cmd.args["arg2"], cmd.bounds.grid) == ((10, 100), 3, (4, 1, 1))
    assert (cmd.registers, cmd.occupancy.fraction, cmd.deterministic) == (scale.num_regs, 1, True)
    cmd.set_param_by_name("arg2", 5.0)
    with pytest.raises(errors.ArgumentValueError, match="'arg0' needs an array whose address"):
        cmd.set_param_by_name("arg0", x.ravel()[1:])
    assert wb.measure(cmd).median > 0
    sweep = wb.tune(cmd, wb.Space(block_dim=[64, 128]), progress=False)
    assert [each.status for each in sweep.trials] == ["ok", "ok"]
    assert any("FMUL" in each.text for each in wb.profile(cmd, experiments=False).instructions)
    wb.save(cmd, tmp_path / "scale.wbl")
    assert run_python(REPLAY, tmp_path / "scale.wbl", "arg1").stdout.strip() == "5000.0 set()"
    assert listed(y) == [3] * 1000


def test_constants_come_along_and_a_variable_that_does_not_is_noticed(xp):
    source = """__constant__ int fixed; __device__ int loose;
    __global__ void read(int* out, int which) { *out = which ? loose : fixed; }"""
    (read, module), out = raw_kernel(xp, source, "read"), xp.zeros(1, "i4")
    for name in ("fixed", "loose"):
        xp.ndarray(1, "i4", module.get_global(name)).fill(7)
    cmd = wb.lift(lambda: read((1,), (1,), (out, np.int32(0))))
    cmd.launch()
    assert listed(cmd.args["arg0"]) == [7]
    out.fill(0)
    with pytest.raises(errors.LiftError, match="other output.*__device__ variable"):
        wb.lift(lambda: read((1,), (1,), (out, np.int32(1))))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__device__ int n; __global__ void k(int* out) { *out = ++n; }", "keeps state"),
        ("__device__ int n = 5; __global__ void k(int* out) { *out = ++n; }", "other output"),
    ],
)
def test_a_kernel_that_keeps_state_in_a_variable_is_refused(xp, source, words):
    (kernel, _), out = raw_kernel(xp, source, "k"), xp.zeros(1, "i4")
    with pytest.raises(errors.LiftError, match=words):
        wb.lift(lambda: kernel((1,), (1,), (out,)))


def test_a_replay_that_does_nothing_for_want_of_a_variable_is_refused(xp):
    source = "__device__ int n; __global__ void k(int* out) { if (n) *out = 7; }"
    (kernel, module), out = raw_kernel(xp, source, "k"), xp.full(1, 7, "i4")
    xp.ndarray(1, "i4", module.get_global("n")).fill(1)
    with pytest.raises(errors.LiftError, match="changed no memory"):
        wb.lift(lambda: kernel((1,), (1,), (out,)))


@pytest.mark.parametrize("warmed_up", [False, True])
def test_a_number_that_looks_like_an_address_is_not_moved(xp, warmed_up):
    source = "struct P { long n; long* out; }; __global__ void keep(P p) { *p.out = p.n % 99991; }"
    (keep, _), out, other = raw_kernel(xp, source, "keep"), xp.zeros(1, "i8"), xp.ones(4096, "i8")
    argument = np.array([(number := other.data.ptr + 1024, out.data.ptr)], "i8,i8")
    if warmed_up:
        keep((1,), (1,), (argument,))
    cmd = wb.lift(lambda: keep((1,), (1,), (argument,)))
    wb.fill(cmd.args["arg0"]["pointer_8"], 0)
    cmd.launch()
    assert listed(cmd.args["arg0"]["pointer_8"]) == [number % 99991]


def test_addresses_in_memory_are_refused_and_the_program_is_unharmed(xp):
    add, _ = raw_kernel(xp, "__global__ void add(float** table) { *table[0] += 1; }", "add")
    x = xp.zeros(1, "f4")
    table = xp.array([x.data.ptr], "u8")
    with pytest.raises(errors.LiftError, match="reached memory that its arguments do not"):
        wb.lift(lambda: add((1,), (1,), (table,)))
    assert listed(x) == [1]


def test_a_sum_by_atomics_is_lifted_and_called_not_deterministic(xp):
    source = """__global__ void total(const float* x, float* out) {
        atomicAdd(out + threadIdx.x % 64, x[blockIdx.x * blockDim.x + threadIdx.x]);
    }"""
    (total, _), out = raw_kernel(xp, source, "total"), xp.zeros(64, "f4")
    x = xp.asarray(np.random.default_rng(0).random(1 << 20, "f4"))
    with pytest.warns(wb.WorkbenchWarning, match="not deterministic"):
        assert not wb.lift(lambda: total((4096,), (256,), (x, out))).deterministic


def test_memory_straight_from_the_driver_and_a_pointer_to_its_end(xp, device):
    source = "__global__ void ones(int* p, int* end) { while (p < end) *p++ = 1; }"
    (ones, _), address = raw_kernel(xp, source, "ones"), xp.cuda.runtime.malloc(400)
    ends = np.uint64(address), np.uint64(address + 400)
    cmd = wb.lift(lambda: ones((1,), (1,), ends))
    xp.cuda.runtime.free(address)
    cmd.launch()
    assert listed(cmd.args["arg0"]) == [1] * 100
    assert ctypes.c_long(cmd.args["arg1"]).value - cmd.args["arg0"].data.ptr == 400


@pytest.mark.torch
@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("a @ a", ""),
        ("h @ h", ""),
        ("F.conv2d(h.view(4, 64, 32, 32), h.flatten()[:36864].view(64, 64, 3, 3))", "fprop"),
        ("F.scaled_dot_product_attention(*[h.view(2, 4, 512, 64)] * 3)", ""),
        ("F.layer_norm(a.requires_grad_(), (512,)).square().sum().backward()", "layer_norm_grad"),
        ("torch._foreach_mul_([a, a.clone()], 0.5)", "multi_tensor"),
        ("F.dropout(a[3:, 5:])", "dropout"),
    ],
)
def test_pytorchs_cublass_and_cudnns_kernels(torch, code, name, tmp_path):
    a = torch.randn(512, 512, device="cuda")
    names = {"a": a, "h": a.bfloat16(), "F": torch.nn.functional, "torch": torch}
    eval(code, names)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Kernel .* is not deterministic")
        cmd = wb.lift(lambda: eval(code, names), name)
    wb.save(cmd, tmp_path / "kernel.wbl")
    loaded = wb.load(tmp_path / "kernel.wbl")
    for each in (cmd, loaded):
        each.launch()
    ours, theirs = (
        [wb.to_numpy(r.buffer.owner).tobytes() for r in each.state.call.references]
        for each in (cmd, loaded)
    )
    assert ours == theirs or not cmd.deterministic
    assert wb.measure(loaded).median > 0


@pytest.mark.torch
def test_an_output_that_the_code_returns_has_its_type(torch):
    x = torch.ones(30, 20, device="cuda", dtype=torch.half)
    arrays = wb.lift(lambda: x + 2).args["arg2"]
    assert [(each.dtype, each.shape) for each in arrays] == [("float16", (30, 20))] * 2


@pytest.mark.torch
@pytest.mark.triton
def test_torch_compiles_kernel_comes_with_its_source_and_is_tuned(torch):
    x = torch.randn(1 << 20, device="cuda")
    compiled = torch.compile(lambda x: torch.sigmoid(x) * x + 1)
    compiled(x)
    cmd = wb.lift(lambda: compiled(x), "triton_poi")
    assert (cmd.kernel.language, "tl.sigmoid" in cmd.kernel.source) == ("Triton", True)
    sweep = wb.tune(cmd, wb.Space(XBLOCK=[256, 2048], num_warps=[4]), progress=False)
    assert {each.status for each in sweep.trials} == {"ok"}


@pytest.mark.torch
def test_a_kernel_inside_another_librarys_graph_is_refused_with_the_way_on(torch):
    x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
    with pytest.raises(errors.UnknownNameError, match="1 CUDA graph.*without graphs"):
        wb.lift(graph.replay, "elementwise")


@pytest.mark.torch
def test_a_foreign_node_is_a_launch_that_is_edited_in_place_and_saved(torch, xp, tmp_path):
    source = "__global__ void add(float* x, float by) { x[threadIdx.x] += by; }"
    (add, _), x = raw_kernel(xp, source, "add"), torch.zeros(8, device="cuda")
    with wb.capture() as graph:
        add((1,), (8,), (xp.asarray(x), np.float32(1)))
        x += 2 * x
    node, doubled, _ = graph.nodes
    node.set_param_by_name("arg1", 5.0)
    node.block_dim = 4
    graph.launch()
    assert (listed(x), isinstance(doubled, wb.Launch)) == ([15] * 4 + [0] * 4, True)
    assert wb.measure(doubled).median > 0 < wb.measure(graph).median
    assert wb.profile(node, experiments=False).instructions
    assert wb.lift(graph, "elementwise", 1).deterministic
    wb.save(node, tmp_path / "node.wbl")
    assert run_python(REPLAY, tmp_path / "node.wbl", "arg0").stdout.strip() == "80.0 set()"
    graph.close()
    doubled.launch()
    assert listed(x) == [15] * 4 + [0] * 4


def test_jaxs_kernels_are_seen_and_lifted(device):
    pytest.importorskip("jax")
    done = run_python(
        """
import jax, jax.numpy as jnp, workbench as wb
x, f = jnp.ones((256, 300)), jax.jit(lambda x: jnp.tanh(x @ x.T).sum(0) * 2)
f(x).block_until_ready()
names = wb.timeline(lambda: f(x).block_until_ready()).kernels.name
lifted = [wb.lift(lambda: f(x).block_until_ready(), name) for name in names]
assert len(lifted) > 1 and all(each.deterministic for each in lifted)
try:
    with wb.capture():
        f(x)
        import time; time.sleep(0.1)
except wb.errors.CaptureError as error:
    print(error)
""",
        XLA_PYTHON_CLIENT_MEM_FRACTION=".08",
        XLA_FLAGS="--xla_gpu_enable_command_buffer=",
    )
    assert "the graph would lack it: kernel '" in done.stdout, done.stderr
