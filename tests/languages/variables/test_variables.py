"""`__device__` and `__constant__` variables, from Python."""

import numpy as np
import pytest
from sources import SAMPLES, listed

import workbench as wb
from workbench import errors

SOURCE = """
struct Light { float3 at; int kind; };
__constant__ float weights[4] = {1, 1, 1, 1};
static __constant__ short table[2][3];
__device__ unsigned calls;
__device__ const int fixed = 3;
__device__ float* somewhere;
namespace scene { __constant__ Light lights[2]; }

__global__ void weigh(float* out) {
    int t = threadIdx.x;
    out[t] = SCALE * weights[t] + table[1][t % 3] + scene::lights[1].at.y * scene::lights[1].kind;
    atomicAdd(&calls, fixed / 3);
}
__global__ void report(unsigned* out) { *out = calls; }
template <int N> __global__ void counted() { calls += N; }
"""


@pytest.fixture
def weigh(device):
    wb.registry.clear()
    return wb.kernel(SOURCE, "weigh", defines={"SCALE": 1})


@pytest.fixture
def cmd(weigh, xp):
    return weigh[1](xp.zeros(4, "f4"), block_dim=4, record_cmd=True)


def result(cmd):
    cmd.launch()
    return listed(cmd.args["out"])


def test_they_are_listed_with_their_types_and_first_values(weigh):
    found = {name: (each.dtype.kind, each.shape) for name, each in weigh.variables.items()}
    assert found == {
        "calls": ("u", ()),
        "scene::lights": ("V", (2,)),
        "somewhere": ("u", ()),
        "table": ("i", (2, 3)),
        "weights": ("f", (4,)),
    }
    assert weigh.variables["weights"].tolist() == [1] * 4
    with pytest.raises(ValueError, match="read-only"):
        weigh.variables["weights"][0] = 2


def test_what_is_set_reaches_launches_and_graphs_made_before(weigh, cmd, xp):
    with wb.capture() as graph:
        cmd.launch()
    weigh.variables["weights"] = xp.arange(3.0)
    weigh.variables["table"] = [0, 0, 0, 10, 20, 30]
    weigh.variables["scene::lights"] = [{"at": 0, "kind": 0}, {"at": (0, 50, 0), "kind": 2}]
    graph.launch()
    assert listed(cmd.args["out"]) == [110, 121, 132, 110]
    assert weigh.variables["calls"] == cmd.variables["calls"] == 4
    lights = weigh.variables["scene::lights"]
    weigh.variables["scene::lights"] = lights[::-1]
    assert result(cmd) == [10, 21, 32, 10]


def test_what_is_set_reaches_other_configs_and_the_tuner(weigh, cmd):
    weigh.variables["weights"] = 5
    cmd.set_config(wb.Config({"SCALE": 2}))
    assert (result(cmd), weigh.variables["calls"]) == ([10] * 4, 4)
    for isolate in (True, False):
        right = {"out": np.full(4, 15, "f4")}
        sweep = wb.tune(cmd, wb.Space(SCALE=[1, 3]), expected=right, isolate=isolate)
        assert [trial.status for trial in sweep.trials] == ["wrong", "ok"]
    wb.measure(cmd)
    assert weigh.variables["calls"] == 4


def test_kernels_of_one_source_share_them(weigh, cmd, xp):
    cmd.launch()
    report, out = wb.kernel(SOURCE, "report", defines={"SCALE": 1}), xp.zeros(1, "u4")
    report.variables["weights"] = 7
    assert result(cmd) == [7] * 4
    report[1](out, block_dim=1)
    assert listed(out) == [8]
    wb.kernel(SOURCE, "counted<3>", defines={"SCALE": 2})[1](block_dim=1)
    assert weigh.variables["calls"] == 11


def test_registering_a_kernel_again_starts_afresh(weigh, cmd):
    cmd.launch()
    assert wb.kernel(SOURCE, "weigh", defines={"SCALE": 1}).variables["calls"] == 0


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weight", 1, "Did you mean 'weights'"),
        ("fixed", 1, "not const"),
        ("weights", [1] * 5, r"shape \(4,\), but got \(5,\)"),
        ("weights", "1", "needs float32"),
        ("weights", 1e60, "cannot hold"),
        ("table", np.zeros((3, 2), int), "shape"),
        ("table", [[1], [1, 2]], "rows of one length"),
        ("table", 0.5, "needs int16"),
        ("calls", -1, "cannot hold"),
        ("somewhere", 0, "holds a pointer"),
        ("scene::lights", {"at": 1}, "members at, kind"),
    ],
)
def test_a_bad_value_changes_nothing(weigh, cmd, name, value, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        weigh.variables[name] = value
    assert result(cmd) == [1] * 4


def test_a_capture_refuses_them_but_compiles_with_what_was_set(weigh, cmd):
    weigh.variables["weights"] = 5
    with wb.capture() as graph:
        with pytest.raises(errors.CaptureError, match="Setting a variable"):
            weigh.variables["weights"] = 6
        weigh[1](cmd.args["out"], block_dim=4, SCALE=4)
    graph.launch()
    assert listed(cmd.args["out"]) == [20] * 4


def graph_with_variables(xp):
    weigh, report = (wb.kernel(SOURCE, name, defines={"SCALE": 1}) for name in ("weigh", "report"))
    weigh.variables["weights"], weigh.variables["calls"] = [1, 2, 3, 4], 100
    out, calls = xp.zeros(4, "f4"), xp.zeros(1, "u4")
    with wb.capture() as graph:
        weigh[1](out, block_dim=4)
        report[1](calls, block_dim=1)
    return graph


def test_they_are_saved_and_stay_shared_also_in_the_sample_of_version_2(weigh, xp, tmp_path):
    wb.save(graph_with_variables(xp), tmp_path / "first")
    wb.save(wb.load(tmp_path / "first"), tmp_path / "second")
    for path in (tmp_path / "second", SAMPLES / "graph-v2-h100.wbl"):
        graph = wb.load(path)
        graph.launch()
        assert [listed(node.args["out"]) for node in graph.nodes] == [[1, 2, 3, 4], [104]]


@pytest.mark.cpu
def test_a_check_starts_from_them_and_leaves_them_alone(device, xp):
    source = """__constant__ int at; __device__ int calls;
        __global__ void k(int* x) { x[at + calls++] = 1; }"""
    cmd = wb.kernel(source)[1](xp.zeros(4, "i4"), block_dim=1, record_cmd=True)
    cmd.variables["at"] = 3
    assert not wb.check(cmd).findings
    cmd.launch()
    assert (wb.check(cmd).findings[0].index, cmd.variables["calls"]) == (4, 1)
