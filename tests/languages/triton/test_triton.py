"""Triton kernels through wb.kernel: launches, edits, compiled code and the interpreter."""

import copy
import re

import numpy as np
import pytest
from sources import cpu_only, gpu_only, listed, marked, needs_clusters, run_python

import workbench as wb
from workbench import errors

triton, tl = pytest.importorskip("triton"), pytest.importorskip("triton.language")
kernels = pytest.importorskip("triton_kernels")
pytestmark = pytest.mark.triton
SUMS = list(range(1, 1001))


@pytest.fixture
def cmd(vectors):
    add = wb.kernel(kernels.add)
    return add[kernels.by_blocks](*vectors, 1000, BLOCK_SIZE=128, record_cmd=True)


def test_a_recorded_launch_has_names_values_config_and_packet(cmd, vectors):
    assert (cmd.kernel is wb.registry["add"], cmd.kernel.language) == (True, "Triton")
    assert (list(cmd.args), cmd.config) == (
        ["x_ptr", "y_ptr", "out_ptr", "n_elements"],
        wb.Config({"BLOCK_SIZE": 128}),
    )
    frame = cmd.packet.to_frame()
    assert frame["type"].tolist() == ["*fp32"] * 3 + ["i32", "*i8", "*i8"]
    assert frame["offset"].tolist() == [0, 8, 16, 24, 32, 40]
    assert (cmd.bounds.grid, cmd.block_dim, cmd.occupancy.fraction) == ((8, 1, 1), 128, 1)
    assert listed(vectors[2]) == [0] * 1000
    cmd.launch()
    assert listed(vectors[2]) == SUMS


@pytest.mark.torch
def test_tensors_that_need_gradients_and_every_way_to_give_a_constexpr(tensors):
    x, y, out = tensors
    add, grid = wb.kernel(kernels.add), kernels.by_blocks
    for launch in (
        lambda: add[grid](x.requires_grad_(), y, out, 1000, 128),
        lambda: add[grid](x, y, n_elements=1000, BLOCK_SIZE=128, out_ptr=out),
        lambda: wb.launch(add, grid=8, inputs=[x, y, out, 1000, 128]),
        lambda: wb.launch(
            "add", None, [x, y], [out, 1000], grid=grid, config=triton.Config({"BLOCK_SIZE": 128})
        ),
    ):
        out.zero_()
        launch()
        assert listed(out) == SUMS


def test_a_setter_compiles_again_when_triton_would(cmd, vectors, xp):
    x, y, out = vectors
    for n, size in ((992, 48), (5, 48), (1, 40), (1000, 48)):
        out[:] = 0
        cmd.set_param_by_name("n_elements", n)
        cmd.launch()
        assert (listed(out), len(cmd.packet)) == (SUMS[:n] + [0] * (1000 - n), size)
    cmd.set_params([x[1:], y[1:], out[:-1], 992])
    cmd.launch()
    assert listed(out)[:992] == SUMS[1:993]
    whole = xp.zeros(1000, np.int64)
    cmd.set_param_at_index(2, whole)
    cmd.launch()
    assert listed(whole)[:992] == SUMS[1:993]


def test_a_refused_change_changes_nothing(cmd, vectors):
    before = bytes(cmd.packet), cmd.config, cmd.bounds
    for change, kind, words in (
        (lambda: cmd.set_param_by_name("x_ptr", 5), errors.ArgumentTypeError, "needs an array"),
        (lambda: cmd.set_param_by_name("x_ptr", [1]), errors.ArgumentTypeError, "'x_ptr' must be"),
        (lambda: cmd.set_param_by_name("n_elements", 2**64), errors.RangeError, "n_elements"),
        (lambda: cmd.set_dim(5), errors.InvalidLaunchError, "set_grid"),
        (lambda: setattr(cmd, "block_dim", 50), errors.InvalidLaunchError, "whole warps"),
        (lambda: setattr(cmd, "shared_mem", 8), errors.InvalidLaunchError, "Triton sets it"),
        (lambda: cmd.set_config(wb.Config({"BLOCK_SIZE": 100})), errors.CompileError, "tl.arange"),
        (
            lambda: cmd.set_config(wb.Config({"n_elements": 3})),
            errors.InvalidLaunchError,
            "constexpr",
        ),
    ):
        with pytest.raises(kind, match=words):
            change()
        assert (bytes(cmd.packet), cmd.config, cmd.bounds) == before
    with pytest.raises(errors.InvalidLaunchError, match="'BLOCK_SIZE'. Did you mean 'BLOCK_SIZ'"):
        cmd.kernel[8](*vectors, 1000, BLOCK_SIZ=128)
    with pytest.raises(errors.ArgumentValueError, match="defines= is for CUDA"):
        wb.kernel(kernels.add, defines={"A": 1})


def test_the_block_and_the_grid_can_be_set(cmd, vectors):
    cmd.block_dim = 64
    cmd.set_grid(2)
    cmd.launch()
    assert (cmd.bounds.block, listed(vectors[2])) == ((64, 1, 1), SUMS[:256] + [0] * 744)
    with pytest.warns(errors.NoEffectWarning, match="num_warps"):
        cmd.set_config(wb.Config({"BLOCK_SIZE": 128}, num_warps=8))
    with pytest.raises(errors.UnknownNameError, match="BLOK"):
        cmd.set_config(wb.Config({"BLOK_SIZE": 1}))


def test_a_fused_softmax(xp):
    rows = np.random.default_rng(0).normal(size=(7, 50)).astype("f4")
    out = xp.zeros((7, 50), "f4")
    wb.kernel(kernels.softmax)[3](out, xp.asarray(rows), 50, 7, 50, BLOCK=64, num_stages=2)
    right = np.exp(rows) / np.exp(rows).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(wb.to_numpy(out), right, rtol=1e-5)


def matmul_of(xp, size, **settings):
    """b and the output are transposed views."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype("f2") for shape in [(40, size), (48, size)])
    out = xp.zeros((48, 40), "f4").T
    arrays, strides = (xp.asarray(a), xp.asarray(b).T, out), (size, 1, 1, size, 1, 40)
    launch = wb.kernel(kernels.matmul)[kernels.by_tiles]
    cmd = launch(*arrays, 40, 48, size, *strides, BM=32, BN=32, BK=16, record_cmd=True, **settings)
    return cmd, out, a.astype("f4") @ b.T.astype("f4")


def test_a_matmul_with_views_heuristics_and_a_function_as_constexpr(xp):
    cmd, out, right = matmul_of(xp, 48, ACTIVATION=kernels.leaky)
    right = np.where(right >= 0, right, np.float32(0.01) * right)
    cmd.launch()
    np.testing.assert_allclose(wb.to_numpy(out), right, rtol=1e-6)
    assert (cmd.args["ak"], "constexpr ak = 1" in repr(cmd.packet)) == (1, True)
    # These leave the activation out, and with BK = 32 the heuristic has to ask for masks.
    configs = [triton.Config({"BM": 32, "BN": 32, "BK": bk}) for bk in (16, 32)]
    sweep = wb.tune(cmd, configs, expected={"c": right}, prune=False, progress=False)
    assert [t.status for t in sweep.trials] == ["ok", "ok"], sweep
    out[:] = 0
    cmd.set_config(configs[1])
    cmd.launch()
    np.testing.assert_allclose(wb.to_numpy(out), right, rtol=1e-6)


def test_a_program_of_several_blocks(xp, device):
    needs_clusters(device)
    rng = np.random.default_rng(0)
    a, b = (xp.asarray(rng.integers(-3, 4, (256, 256)).astype("f2")) for _ in range(2))
    out = xp.zeros((256, 256), "f4")
    launch = wb.kernel(kernels.matmul)[kernels.by_tiles]
    given = (a, b, out, 256, 256, 256, *(256, 1) * 3)
    cmd = launch(*given, BM=128, BN=128, BK=64, num_ctas=2, record_cmd=True)
    cmd.launch()
    assert (cmd.bounds.grid, cmd.cluster_dim) == ((4, 2, 1), 2)
    right = wb.to_numpy(a).astype("f4") @ wb.to_numpy(b).astype("f4")
    np.testing.assert_array_equal(wb.to_numpy(out), right)


def test_tuples_none_flags_and_floats(xp):
    @triton.jit
    def mixed(pair, missing, flag, factor, wide, shift=2):
        value = tl.load(pair[0]) * factor + pair[2] + pair[3] + shift + (wide >> 40)
        if missing is not None:
            value += 100
        tl.store(pair[1], tl.where(flag, value, -value))

    x, out = xp.ones(1, "f4"), xp.zeros(1, "f4")
    cmd = wb.kernel(mixed)[1]((x, out, 1, 7), None, True, 2.5, 2**41, record_cmd=True)
    cmd.launch()
    assert listed(out) == [14.5]
    cmd.set_param_by_name("factor", 0.5)
    cmd.set_param_by_name("flag", False)
    cmd.launch()
    assert listed(out) == [-12.5]
    sweep = wb.tune(cmd, wb.Space(num_warps=[1]), expected={"pair[1]": [-12.5]}, progress=False)
    assert sweep.best


def test_descriptors_made_in_the_kernel_get_scratch_memory(xp):
    @triton.jit
    def double(x, n, B: tl.constexpr):
        tiles = tl.make_tensor_descriptor(x, [n, n], [n, 1], [B, B])
        corner = [tl.program_id(0) * B, tl.program_id(1) * B]
        tiles.store(corner, 2 * tiles.load(corner))

    x = xp.ones((64, 64), "f4")
    cmd = wb.kernel(double)[1, 1](x, 64, 32, record_cmd=True)
    cmd.set_grid((2, 2))
    cmd.launch()
    assert set(listed(x.ravel())) == {2}


def test_a_launch_keeps_its_helpers_and_a_new_one_gets_the_latest(xp):
    @triton.jit
    def outer(x):
        tl.store(x, helper())

    x, kernel = xp.zeros(1, "i4"), wb.kernel(outer)
    with pytest.raises(errors.CompileError, match="helper"):
        kernel[1](x)

    @triton.jit
    def helper():
        return 3

    early = kernel[1](x, record_cmd=True)

    @triton.jit
    def helper():  # noqa: F811
        return 4

    kernel[1](x)
    assert listed(x) == [4]
    early.set_config(wb.Config(num_warps=1))
    early.launch()
    assert listed(x) == [3]


def test_a_graphs_node_follows_an_edit_that_changes_the_code(cmd, vectors):
    with wb.capture() as graph:
        cmd.launch()
    graph.nodes[0].set_param_by_name("n_elements", 1)
    graph.launch()
    assert listed(vectors[2])[:2] == [1, 0]
    graph.nodes[0].set_param_by_name("n_elements", 1000)
    graph.launch()
    assert listed(vectors[2]) == SUMS


def test_each_stage_registers_and_occupancy_for_any_architecture(cmd):
    stages = cmd.ir()
    assert list(stages) == ["ttir", "ttgir", "llir", "ptx"]
    assert ("tt.func" in stages["ttir"], "#ttg.blocked" in stages["ttgir"]) == (True, True)
    assert (cmd.kernel.ir() == stages, cmd.kernel.ptx() == stages["ptx"]) == (True, True)
    declared = stages["ptx"].partition(".entry")[2].partition(")")[0]
    assert declared.count(".param") == len(cmd.packet.signature.layout)
    assert ".target sm_80" in cmd.ir("sm_80")["ptx"]
    shown = cmd.state.definition.cross_compile(cmd.device.arch, cmd.config, False)
    assert 8 <= cmd.registers == shown.registers <= 32
    with pytest.raises(errors.CompileError, match="Record a launch first"):
        wb.kernel(kernels.add).ir()


EDITS = {
    "ttir": ("arith.addf", "arith.subf", "arith.mulf"),
    "ttgir": ("arith.addf", "arith.subf", "arith.mulf"),
    "llir": ("fadd float", "fsub float", "fmul float"),
    "ptx": (r"add(\.rn)?\.f32", "sub.f32", "mul.f32"),
}


@marked(gpu_only)
@pytest.mark.parametrize("stage", EDITS)
def test_an_edited_stage_runs_also_after_a_second_edit(cmd, vectors, stage, tmp_path):
    file, text, (plus, *edits) = tmp_path / f"add.{stage}", cmd.ir()[stage], EDITS[stage]
    for edit, right in zip(edits, (range(-1, 999), range(1000)), strict=True):
        file.write_text(re.sub(plus, edit, text))
        cmd.set_config(cmd.config.replace(ir_override=file))
        cmd.launch()
        assert listed(vectors[2]) == list(right)
    with pytest.raises(errors.InvalidLaunchError, match="other code than"):
        cmd.set_param_by_name("n_elements", 1)


@pytest.mark.parametrize("stage", EDITS)
def test_an_override_that_does_not_parse_is_an_error_and_not_a_crash(cmd, stage, tmp_path):
    file = tmp_path / f"add.{stage}"
    file.write_text("nonsense\n" + cmd.ir()[stage])
    with pytest.raises(errors.CompileError, match=f"(?s)add.{stage}.*(nonsense|ptxas|parse)"):
        cmd.kernel.ir(wb.Config(ir_override=file))


def test_an_override_of_no_use_here_is_refused(cmd, tmp_path):
    file = tmp_path / "add.amdgcn"
    file.write_text("")
    with pytest.raises(errors.InvalidLaunchError, match="ir_override would not run"):
        cmd.set_config(cmd.config.replace(ir_override=file))


@marked(cpu_only)
def test_the_interpreter_names_a_stray_access_and_leaves_triton_as_it_was(cmd, vectors):
    owners = (tl, tl.core, tl.math, tl.standard, tl.tensor, triton.JITFunction, kernels)
    cmd.launch()
    before = [copy.copy(dict(vars(each))) for each in owners]
    cmd.set_param_by_name("out_ptr", vectors[2][:900].copy())
    words = r"(?s)program \(7, 0, 0\): it writes .*'out_ptr'.* offset 900, at line \d+:.*tl.store"
    with pytest.raises(errors.KernelFaultError, match=words):
        cmd.launch()
    assert [dict(vars(each)) for each in owners] == before


@pytest.mark.torch
def test_bfloat16_is_computed_as_numbers(device):
    torch = pytest.importorskip("torch")
    x, y = (
        torch.randn(100, generator=torch.manual_seed(n)).bfloat16().to(device.name) for n in (1, 2)
    )
    out = torch.empty_like(x)
    wb.kernel(kernels.add)[1](x, y, out, 100, 128)
    assert torch.equal(out, x + y)


@marked(cpu_only)
def test_triton_interpret_may_be_set(device):
    program = """
import sys; sys.path.insert(0, "tests")
import numpy as np, workbench as wb, triton_kernels as kernels
rows, out = np.zeros((3, 4), "f4"), np.zeros((3, 4), "f4")
with wb.record() as log:
    kernels.softmax[2,](out, rows, 4, 3, 4, BLOCK=4, num_stages=1)
print(set(out.ravel().tolist()), log[0].registers > 0, list(log[0].ir()))
"""
    done = run_python(program, TRITON_INTERPRET="1", WORKBENCH_DEVICE="cpu")
    assert done.stdout == "{0.25} True ['ttir', 'ttgir', 'llir', 'ptx']\n", done.stderr


def test_a_function_given_as_an_argument_is_the_one_that_runs(xp):
    def scaling(factor):
        by = tl.constexpr(factor)

        @triton.jit
        def scaled(value):
            return value * by

        return scaled

    @triton.jit
    def apply(x, function):
        tl.store(x, function(tl.load(x)))

    x, kernel = xp.ones(1, "i4"), wb.kernel(apply)
    for factor in (2, 3):
        kernel[1](x, scaling(factor))
    assert listed(x) == [6]


def test_what_is_read_from_a_module_is_as_it_is_now_and_not_as_in_its_file(xp, monkeypatch):
    @triton.jit
    def reads(x):
        tl.store(x, kernels.leaky(tl.load(x)) + kernels.OFFSET)

    x, kernel = xp.zeros(1, "f4"), wb.kernel(reads)
    for offset in (111.0, 222.0):
        monkeypatch.setattr(kernels, "OFFSET", tl.constexpr(offset), raising=False)
        kernel[1](x)
        assert f"{offset:.6e}" in kernel.ir()["ttir"]
    assert listed(x) == [333]


def test_values_go_in_tritons_order_and_heuristics_may_give_an_argument(xp):
    @triton.heuristics({"n": lambda meta: len(meta["x"]) - 1})
    @triton.jit
    def fill(x, B: tl.constexpr = 4, value=2.0, n=0):
        tl.store(x + tl.arange(0, B), value, tl.arange(0, B) < n)

    kernel = wb.kernel(fill)
    for launch, right in (
        (lambda x: wb.launch(kernel, grid=1, inputs=[x, 8, 3.0]), [3] * 7 + [0]),
        (lambda x: kernel[1](x, extern_libs={}), [2] * 4 + [0] * 4),
    ):
        launch(x := xp.zeros(8, "f4"))
        assert listed(x) == right


def test_methods_imported_names_and_loop_variables(xp):
    from triton.language import load

    @triton.jit
    def idioms(x, n):
        values = load(x + tl.arange(0, 4))
        total = values.sum(0) + values.cumsum(0).max(axis=0)
        for i in range(n):
            total += i.to(tl.float32)
        tl.store(x, total)

    x = xp.ones(4, "f4")
    wb.kernel(idioms)[1](x, 3)
    assert listed(x)[0] == 11


@pytest.mark.torch
@pytest.mark.parametrize("name", ["float8_e5m2", "float8_e4m3fn"])
def test_float8_is_rounded_to_the_nearest(device, name):
    torch = pytest.importorskip("torch")
    x = (
        torch.arange(-512, 512, device=device.name)
        / 64
        * torch.logspace(-4, 1, 1024).to(device.name)
    )
    x[:4] = torch.tensor([1.9, 1.125, 1.375, 1.0625])
    out = torch.zeros_like(x).to(getattr(torch, name))
    wb.kernel(kernels.add)[1](x, torch.zeros_like(x), out, 1024, 1024)
    assert torch.equal(out.float(), x.to(out.dtype).float())


def test_a_compile_error_has_the_users_own_line(cmd):
    line = kernels.add.starting_line_number + 2
    with pytest.raises(errors.CompileError, match=f"In 'add', at line {line}:"):
        cmd.set_config(wb.Config({"BLOCK_SIZE": 100}))
