"""With no counters, a profile says what can be known, and that it is not measured."""

import numpy as np
import pytest

import workbench as wb
from workbench.devices.interfaces.profiler import NoCountersError

pytestmark = pytest.mark.cpu


@pytest.fixture(autouse=True)
def on_the_cpu():
    wb.set_device("cpu")


def kinds(profile):
    return [each.kind for each in profile.causes if each.kind != "small_grid"]


def profile_of(body, block_dim=128, **options):
    kernel = wb.kernel(f"__global__ void k(float* x) {{\nint i = threadIdx.x;\n{body}\n}}")
    x = np.ones(8192, "f4")
    return wb.profile(kernel[1](x, block_dim=block_dim, record_cmd=True, **options))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("transpose_naive", ["uncoalesced"]),
        ("transpose_tiled", ["bank_conflicts"]),
        ("transpose_padded", []),
        ("reduce_atomic", ["atomics"]),
        ("saxpy", []),
    ],
)
def test_the_model_finds_what_the_gpu_did(name, expected):
    profile, measured = wb.profile(wb.library[name].record()), wb.library[name].recorded_profile()
    assert kinds(profile) == kinds(measured) == expected
    assert [each.lines for each in profile.causes[: len(expected)]] == [
        each.lines for each in measured.causes
    ]
    assert (profile.measured, profile.time, profile.bound) == (False, None, None)
    assert {each.gain for each in profile.causes} == {None}
    assert profile.verdict.startswith("Not measured: ")
    assert "CPU device has no hardware counters" in str(profile)


def test_nothing_that_was_not_measured_is_a_number():
    profile = wb.profile(wb.library["transpose_naive"].record())
    assert all(name.startswith("launch__") for name in profile.metrics)
    frame = profile.to_frame().set_index("line")
    assert (frame.sectors_per_request[7], frame.modelled.all()) == (32, True)
    assert frame[["share", "stall", "instructions", "excess_sectors"]].isna().all(axis=None)
    assert "NaN" not in str(frame)
    with pytest.raises(wb.errors.ArgumentValueError, match="needs hardware counters"):
        wb.plot(profile, "roofline")


@pytest.mark.nvrtc
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x[i] *= 0.3;", ["fp64"]),
        ("x[i] = sinf(x[i]);", []),
        ("x[i] = x[i] * 0.1 + cosf(x[i]);", ["fp64"]),
        ("x[i] = sin(x[i] * 3.14);", ["fp64"]),
        ('if (x[i] < -9) printf("%f",\n x[i]);', []),
        ("atomicAdd(x, 1);", ["atomics"]),
        ("if (i % 32 == 0) atomicAdd(x + i, 1);", ["divergence"]),
        ("float t[300] = {}; t[int(x[i])] = 1; x[i] = t[int(x[i + 128])];", ["local_memory"]),
        ("if (i % 8 == 0) for (int k = 0; k < 50; k++) x[i / 8] += k;", ["divergence"]),
    ],
)
def test_causes_in_the_code(body, expected):
    profile = profile_of(body)
    assert kinds(profile) == expected
    assert all(each.lines == (3,) for each in profile.causes if each.lines)


@pytest.mark.nvrtc
def test_causes_in_the_shape():
    saxpy = wb.library["saxpy"]
    assert [c.kind for c in wb.profile(saxpy.record(300_000, num_warps=1)).causes] == [
        "low_occupancy"
    ]
    assert [c.kind for c in wb.profile(saxpy.record(300_000)).causes] == ["tail_wave"]
    assert [c.kind for c in wb.profile(saxpy.record(1000)).causes] == ["small_grid"]


def test_the_next_profile_shows_what_changed():
    profile_of("x[32 * i] = 0;")
    after = profile_of("x[i] = 0;")
    assert kinds(after.previous) == ["uncoalesced"]
    assert "its code changed. Not measured: only the last one has uncoalesced access" in str(after)
    assert profile_of("x[i] = 0;").previous.source == after.previous.source
    assert "its settings changed" in str(profile_of("x[i] = 0;", block_dim=64))


@pytest.mark.nvrtc
def test_an_edit_to_a_header_is_a_change_of_code(tmp_path):
    source = tmp_path / "scale.cu"
    source.write_text('#include "factor.h"\n__global__ void scale(float* x) { x[0] *= FACTOR; }')
    for factor in (3, 5):
        (tmp_path / "factor.h").write_text(f"#define FACTOR {factor}\n")
        profile = wb.profile(wb.kernel(source)[1](np.ones(1, "f4"), record_cmd=True))
    assert profile.previous.source == profile.source
    assert "its code changed" in str(profile)


def test_a_graphs_kernel_is_chosen_by_name_or_position():
    first, second = (wb.library[name].record() for name in ("saxpy", "transpose_naive"))
    with wb.capture() as graph:
        wb.fill(first.args["y"], 0)
        first.launch()
        second.launch()
    by_name, by_position = (wb.profile(graph, kernel=each) for each in ("transpose_naive", 2))
    assert kinds(by_name) == kinds(by_position) == ["uncoalesced"]
    assert [each.kernel_name for each in by_name.kernels] == ["saxpy", "transpose_naive"]
    with pytest.raises(wb.errors.ArgumentValueError, match=r"1 \(saxpy\), 2 \(transpose_naive\)"):
        wb.profile(graph, kernel=0)


def test_what_needs_counters_is_refused():
    cmd = wb.library["saxpy"].record()
    for call in (
        lambda: wb.profile(cmd, ["dram__bytes.sum"]),
        lambda: wb.profile(cmd.launch),
        lambda: wb.tune(cmd, wb.Space(num_warps=[1]), metrics="dram__bytes.sum", progress=False),
    ):
        with pytest.raises(NoCountersError, match="CPU device has no"):
            call()
    with pytest.raises(wb.errors.DeviceError, match="Energy is measured only on a GPU"):
        wb.measure(cmd, energy=True)


def test_bad_input_is_named():
    cmd = wb.library["saxpy"].record()
    for work in (3, cmd.kernel):
        with pytest.raises(wb.errors.ArgumentTypeError, match="record_cmd"):
            wb.profile(work)
    with pytest.raises(wb.errors.ArgumentTypeError, match="list of names"):
        wb.profile(cmd, [1])
    with pytest.raises(wb.errors.ArgumentValueError, match="'time' or 'energy'"):
        wb.tune(cmd, objective="power")
    cmd.set_dim(0)
    with pytest.raises(wb.errors.ArgumentValueError, match="runs no block"):
        wb.profile(cmd)


@pytest.mark.cpu
def test_each_kernel_of_a_graph_is_analysed_or_said_not_to_be(monkeypatch):
    wb.set_device("cpu")
    good, bad = (wb.library[name].record() for name in ("transpose_padded", "transpose_naive"))
    with wb.capture() as graph:
        for each in (good, bad, bad):
            each.launch()
    monkeypatch.setattr("workbench.profiling.modelling.MAX_MODELLED", 2)
    profile = wb.profile(graph)
    assert (profile.kernel_name, profile.causes[0].kind) == ("transpose_naive", "uncoalesced")
    assert profile.kernels[2].verdict.startswith("Not analysed")
