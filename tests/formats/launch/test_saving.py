"""Launches and graphs saved to a file, and loaded at new addresses."""

import gc
import shutil
import weakref

import numpy as np
import pytest
from sources import (
    ADJOINT,
    SAMPLES,
    SHAPE,
    cpu_only,
    factor,
    gpu_only,
    listed,
    marked,
    needs_clusters,
    run_python,
)

import workbench as wb
from workbench import errors

MIXED = """
#include <workbench.cuh>
#include "parts/job.h"
template <int STEP>
__global__ void mixed(wb::bounds<2> b, Job job, const Pair* pairs, float* none) {
    for (auto i : wb::items(b)) {
        job.out[i] += STEP * SCALE * job.in[0][i] + job.in[1][i] * job.tilt.y + pairs[i].weight
                      + (job.mode == SHIFTED ? OFFSET + job.flag : 0) + (none ? 1000 : 0);
    }
}
"""
HEADERS = {
    "src/parts/job.h": '#include "../../common/pair.h"\n#include <offset.h>\n'
    "enum Mode { PLAIN, SHIFTED };\nstruct Job { char tag; float* out; const float* in[2];"
    " float2 tilt; Mode mode; int flag : 3; };",
    "common/pair.h": "struct Pair { char key; float weight; };  // Größe",
    "extra/offset.h": "#define OFFSET 100",
}
PAIR = np.dtype([("key", "i1"), ("weight", "f4")], align=True)
# STEP * SCALE * i + (i + 2) * 0.5 + i + 100 - 2, added to 6 + i.
MIXED_RESULT = [6 + i + 6 * i + (i + 2) / 2 + i + 98 for i in range(6)]


def mixed_graph(folder, xp):
    """Views of one array, pointers in a struct, records, a template, headers, a copy and a fill."""
    for name, text in (HEADERS | {"src/mixed.cu": MIXED}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    options = {"options": [f"-I{folder / 'extra'}"], "defines": {"SCALE": 2}, "grid_stride": True}
    kernel = wb.kernel(folder / "src/mixed.cu", "mixed<STEP>", **options)
    pairs = np.zeros(6, PAIR)
    pairs["weight"] = range(6)
    base, result = xp.arange(14, dtype="f4"), xp.zeros(6, "f4")
    base[8:] -= 2
    job = {
        "tag": 1,
        "out": base[8:],
        "in": (base[:6], base[2:8]),
        "tilt": (0, 0.5),
        "mode": "SHIFTED",
        "flag": -2,
    }
    inputs = [job, xp.asarray(pairs.view("u1")).view(PAIR), None]
    with wb.capture() as graph:
        wb.launch(
            kernel,
            lambda meta: (2, meta["STEP"]),
            inputs,
            config=wb.Config({"STEP": 3}, num_warps=1),
        )
        wb.copy(result, base[8:])
        wb.fill(base[:1], -1)
    return graph


def check_mixed(graph):
    job = graph.nodes[0].args["job"]
    graph.launch()
    assert listed(job["out"]) == listed(graph.nodes[1].buffers[0].owner) == MIXED_RESULT
    assert listed(job["in"][0])[:2] == [-1, 1]
    # The two inputs are still views of one array.
    wb.fill(job["in"][0], 7)
    assert listed(job["in"][1]) == [7, 7, 7, 7, 6, 7]
    assert (graph.nodes[0].args["none"], job["tilt"], job["flag"]) == (None, (0, 0.5), -2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.wbl"


def test_a_launch_comes_back_as_it_was_saved_on_arrays_of_its_own(cmd, path):
    cmd.set_config(wb.Config(num_warps=2))
    cmd.launch()
    wb.save(cmd, path)
    cmd.launch()
    loaded = wb.load(path)
    assert (loaded.bounds, loaded.config, loaded.kernel.source) == (
        cmd.bounds,
        cmd.config,
        cmd.kernel.source,
    )
    loaded.set_param_by_name("a", 10.0)
    loaded.launch()
    assert (factor(loaded), factor(cmd), wb.registry["saxpy"]) == (12, 4, cmd.kernel)


def test_a_graph_needs_none_of_its_files_and_keeps_views_and_structs(xp, tmp_path, path):
    wb.save(mixed_graph(tmp_path / "project", xp), path)
    shutil.rmtree(tmp_path / "project")
    assert str(tmp_path).encode() not in path.read_bytes()
    # What was loaded can be saved again, before it has been compiled.
    wb.save(wb.load(path), path)
    check_mixed(wb.load(path))


def test_a_new_process_replays_it(cmd, device, path):
    wb.save(cmd, path)
    code = (
        "import sys, workbench as wb; c = wb.load(sys.argv[1]); c.launch(); print(c.args['y'][7])"
    )
    assert run_python(code, path, WORKBENCH_DEVICE=device.name).stdout == "14.0\n"


def test_version_2_opens_whole_and_runs_on_either_device(device):
    check_mixed(wb.load(SAMPLES / "graph-v2-cpu.wbl"))


def test_loading_showing_and_editing_compile_nothing(cmd, device, path, monkeypatch):
    with wb.capture() as graph:
        cmd.launch()
    for work in (cmd, graph):
        wb.save(work, path)
        with monkeypatch.context() as patch:
            for name in ("build", "cross_compile"):
                patch.setattr(
                    type(cmd.state.definition), name, lambda *args, **named: pytest.fail("compiled")
                )
            loaded = wb.load(path)
            launch = loaded if work is cmd else loaded.nodes[0]
            launch.set_param_by_name("a", 3.0)
            launch.block_dim = 50
            with pytest.raises(errors.ArgumentTypeError, match="float32"):
                launch.set_param_by_name("x", device.xp.zeros(3))
            panel = wb.show(loaded)
            assert (
                "20 blocks of 50" in panel.static_copy()["text/html"],
                "saxpy" in str(loaded),
            ) == (
                True,
                True,
            )
            panel.close()
        assert factor(launch) == 0
        loaded.launch()
        launch.set_param_by_name("a", 4.0)
        loaded.launch()
        assert factor(launch) == 7


@pytest.mark.parametrize("tool", ["measure", "tune", "capture", "record", "stream", "set_config"])
def test_every_way_of_running_it_compiles_it(cmd, device, path, tool):
    with wb.capture() as graph:
        cmd.launch()
    for work in (cmd, graph):
        wb.save(work, path)
        loaded = wb.load(path)
        launch = loaded if work is cmd else loaded.nodes[0]
        if tool == "measure":
            assert wb.measure(loaded).median > 0
        elif tool == "tune":
            assert wb.tune(launch, wb.Space(num_warps=[1, 2]), progress=False).best
        elif tool == "set_config":
            launch.set_config(wb.Config(num_warps=1))
        if tool == "capture":
            with wb.capture() as outer:
                loaded.launch()
            outer.launch()
        elif tool == "record":
            with wb.record() as log:
                loaded.launch()
            assert len(log) == 1
        else:
            loaded.launch(device.create_stream() if tool == "stream" else None)
        assert factor(launch) == 2


def test_aliases_offsets_adjoints_and_empty_arrays(xp, path):
    x, kernel = xp.ones(8, "f4"), wb.kernel(ADJOINT, "saxpy", adjoint="saxpy_back")
    adjoints = [0, x, x, 0]
    back = wb.launch(
        kernel,
        4,
        [2, x, xp.zeros((0, 3), "f4"), 4],
        adj_inputs=adjoints,
        adjoint=True,
        record_cmd=True,
    )
    back.set_param_by_name_from_ctype("adj_x", back.packet.to_frame()["value"][1] + 16)
    wb.save(back, path)
    loaded = wb.load(path)
    loaded.launch()
    assert listed(loaded.args["x"]) == [1] * 4 + [3] * 4
    assert (loaded.args["x"] is loaded.args["adj_y"], loaded.args["y"].shape) == (True, (0, 3))


def test_clusters_shared_memory_and_alignment_survive(device, xp, path):
    needs_clusters(device)
    out = xp.zeros(8, "i4")[1:4]
    saved = wb.launch(
        wb.kernel(SHAPE), grid=8, inputs=[out], cluster_dim=4, shared_mem=60_000, record_cmd=True
    )
    wb.save(saved, path)
    loaded = wb.load(path)
    loaded.launch()
    assert (listed(loaded.args["out"]), loaded.shared_mem) == ([8, 256, 4], 60_000)
    assert bytes(loaded.packet)[0] == 4


def test_a_loaded_graph_closes_and_lets_go(cmd, path):
    with wb.capture() as graph:
        cmd.launch()
    wb.save(graph, path)
    for runs in (0, 1):
        loaded = wb.load(path)
        alive = weakref.ref(loaded.nodes[0].args["y"])
        for _ in range(runs):
            loaded.launch()
        loaded.close()
        gc.collect()
        assert alive() is None
        for use in (loaded.launch, lambda closed=loaded: wb.save(closed, path)):
            with pytest.raises(errors.CaptureError, match="closed"):
                use()


def test_what_a_file_cannot_hold_is_refused_by_name_and_the_old_file_stays(cmd, xp, tmp_path, path):
    path.write_text("precious")
    cmd.set_config(wb.Config(pre_hook=print))
    table = wb.kernel("__global__ void k(float** rows) {}")[1](xp.zeros(1, "u8"), record_cmd=True)
    hidden = wb.kernel("#define H <stdint.h>\n#include H\n__global__ void k() {}")[1](
        record_cmd=True
    )
    for work, message in (
        (cmd, "pre_hook"),
        (table, "'rows' of 'k'"),
        (hidden, "includes"),
        (path, "and then a path"),
    ):
        with pytest.raises(wb.WorkbenchError, match=message):
            wb.save(work, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("precious", [path])
    with pytest.raises(errors.FileAccessError, match="Cannot write"):
        wb.save(table, tmp_path / "no" / "such.wbl")


@marked(gpu_only)
def test_raw_addresses_and_other_libraries_nodes_are_refused(cmd, xp, path):
    stranger = xp.zeros(1000, "f4")
    with wb.capture() as graph:
        stranger += 1
    cmd.set_param_by_name_from_ctype("y", stranger.data.ptr)
    for work, message in (
        (cmd, "'y' of 'saxpy'.*raw address"),
        (graph, "cupy_add.*another library"),
    ):
        with pytest.raises(errors.ArgumentValueError, match=message):
            wb.save(work, path)


def test_saving_and_loading_leave_a_capture_unharmed(cmd, path):
    wb.save(cmd, path)
    with wb.capture() as graph:
        for use in (lambda: wb.save(cmd, path), lambda: wb.load(path)):
            with pytest.raises(errors.CaptureError, match="unharmed"):
                use()
        cmd.launch()
    graph.launch()
    assert factor(cmd) == 2


def test_a_sweep_is_saved_whole(cmd, tmp_path):
    path = tmp_path / "sweep.jsonl"
    for sweep in (
        wb.tune(cmd, wb.Space(num_warps=[1, 2, 64]), isolate=False, progress=False),
        wb.load(SAMPLES / "sweep-v2.jsonl"),
    ):
        wb.save(sweep, path)
        loaded = wb.load(path)
        assert (loaded.trials, loaded.start, loaded.ties) == (sweep.trials, sweep.start, sweep.ties)


@pytest.mark.parametrize("include", ["../src:1/v.h", "../../project/src:1/v.h"])
def test_an_include_that_climbs_out_and_back_is_still_found(xp, tmp_path, path, include):
    folder = tmp_path / "project" / "src:1"
    folder.mkdir(parents=True)
    (folder / "v.h").write_text("#define V 7")
    (folder / "k.cu").write_text(f'#include "{include}"\n__global__ void k(int* x) {{ *x = V; }}')
    wb.save(wb.kernel(folder / "k.cu")[1](xp.zeros(1, "i4"), record_cmd=True), path)
    shutil.rmtree(folder)
    loaded = wb.load(path)
    loaded.launch()
    assert listed(loaded.args["x"]) == [7]


@marked(cpu_only)
@pytest.mark.parametrize(
    "dtype",
    [
        {"names": ["f", "i"], "formats": ["f4", "i4"], "offsets": [0, 0]},
        {"names": ["a", "b"], "formats": ["f4", "u1"], "offsets": [4, 0], "itemsize": 12},
        [("a", np.dtype("f4", metadata={"unit": "m"})), ("b", [("c", "i2", (2, 3))], 2)],
        [],
    ],
)
def test_any_record_dtype_comes_back(device, path, dtype):
    array = np.ones(3, np.dtype(dtype))
    wb.save(wb.kernel("__global__ void k(void* x) {}")[1](array, record_cmd=True), path)
    loaded = wb.load(path).args["x"]
    assert (loaded.dtype, loaded.tobytes()) == (array.dtype, array.tobytes())


def test_loaded_arguments_can_be_set_again(xp, path):
    source = "union U { float f; float* p; }; struct S { float** t; U u, v; };"
    source += "__global__ void k(S s) {}"
    value = {"t": None, "u": {"p": xp.ones(2, "f4")}, "v": {"p": None}}
    wb.save(wb.kernel(source)[1](value, record_cmd=True), path)
    loaded = wb.load(path)
    before = bytes(loaded.packet)
    loaded.set_params_from_ctypes([before])
    assert loaded.packet.arrays == {"s.u.p": "float32[2]"}
    loaded = wb.load(path)
    before = bytes(loaded.packet)
    loaded.set_params(dict(loaded.args))
    assert (bytes(loaded.packet), str(loaded.kernel.signature)) == (before, "(S s)")


def test_a_replaced_file_keeps_its_mode_and_a_resumable_one_is_not_replaced(cmd, path):
    path.touch(0o600)
    wb.save(cmd, path)
    assert path.stat().st_mode & 0o777 == 0o600
    path = path.with_suffix(".jsonl")
    sweep = wb.tune(cmd, wb.Space(num_warps=[1]), save=path, isolate=False, progress=False)
    with pytest.raises(errors.ArgumentValueError, match="can resume from it"):
        wb.save(sweep, path)
