"""A panel shows what is true now, and runs only what it shows."""

import gc
import sys
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from sources import SAXPY, cpu_only, factor, listed, marked

import workbench as wb
from workbench.runtime.launch.call_arguments import with_kernel
from workbench.views import live_entries


@pytest.fixture
def graph(cmd):
    with wb.capture() as graph:
        cmd.launch()
        cmd.launch()
    return graph


@pytest.mark.parametrize("subject", ["cmd", "graph"])
def test_an_edit_in_one_panel_shows_in_the_others(use, device, request, subject):
    one, other = (use(request.getfixturevalue(subject)) for _ in range(2))
    one.type("a", "50")
    assert other.control("a")["value"] == "50.0"
    one.press("Replay")
    assert "[0, 50, 100" in other.text or "[0, 52, 104" in other.text


def test_nothing_runs_on_a_state_that_the_page_has_not_shown(use, cmd):
    user = use(cmd)
    cmd.set_param_by_name("a", 50.0)
    user.press("Replay")
    assert ("Nothing ran" in user.errors, factor(cmd)) == (True, 0)
    assert user.control("a")["value"] == "50.0"
    user.press("Replay")
    assert (user.errors, factor(cmd)) == ("", 50)


@pytest.mark.cpu
@pytest.mark.parametrize("tool", ["Check", "Trace", "Replay", "Tune"])
def test_a_verdict_holds_only_for_the_state_that_it_came_from(use, cmd, tool):
    user = use(cmd, wb.Space(num_warps=[1, 2]))
    user.press(tool)
    fresh = user.verdict
    user.type("n", "1001")
    assert user.verdict == f"Out of date (n: 1000 → 1001). Press {tool} again."
    assert fresh[:20] not in user.text + user.panel.static_copy()["text/html"]
    user.type("n", "1000")
    assert user.verdict == fresh
    user.type("dim", "500")
    assert "dim: 1,000 → 500" in user.verdict


def test_applying_a_config_leaves_its_sweep_up_to_date(use, cmd):
    user = use(cmd, wb.Space(num_warps=[1, 2]))
    user.press("Tune")
    user.press("Apply to the launch")
    assert user.verdict.startswith("Fastest of 2")


@pytest.mark.parametrize(("subject", "runs"), [("cmd", 1), ("graph", 2)])
def test_a_redefined_kernel_is_named_and_one_press_switches_to_it(use, cmd, request, subject, runs):
    user = use(request.getfixturevalue(subject))
    wb.kernel(SAXPY)
    user.press("Replay")
    assert "redefined" not in user.text
    with pytest.raises(wb.errors.CompileError):
        wb.kernel(SAXPY.replace(";", ""))
    user.refresh()
    assert "The newest code of saxpy did not compile" in user.text
    swapped = SAXPY.replace("float a, const float* x", "const float* x, float a")
    wb.kernel(swapped.replace("a * x", "10 * a * x"))
    user.refresh()
    assert "saxpy was redefined" in user.text
    user.press("Use the new code")
    assert ("redefined" in user.text, "the kernel's code changed" in user.verdict) == (False, True)
    user.press("Replay")
    assert factor(cmd) == 22 * runs


def test_a_redefinition_with_a_new_parameter_changes_nothing_and_says_why(use, cmd):
    user, before = use(cmd), cmd.state
    wb.kernel(SAXPY.replace("int n", "int n, int more"))
    user.refresh()
    user.press("Use the new code")
    assert ("parameter 'more'" in user.errors, cmd.state) == (True, before)


def test_a_sweeps_panel_tunes_the_new_code_once_it_is_switched(use, cmd):
    user = use(wb.tune(cmd, wb.Space(num_warps=[1, 2]), progress=False))
    newer = wb.kernel(SAXPY.replace("a * x", "10 * a * x"))
    user.refresh()
    user.press("Use the new code")
    assert user.verdict.startswith("Out of date")
    user.press("Tune")
    assert user.panel.sweep.launch.kernel is newer


@pytest.mark.triton
def test_a_triton_launch_switches_too(use, xp):
    kernels = pytest.importorskip("triton_kernels")
    add, x, out = wb.kernel(kernels.autotuned_add()), xp.ones(256, "f4"), xp.zeros(256, "f4")
    cmd = add[kernels.by_blocks](x, x, out, 100, config=add.configs[0], record_cmd=True)
    newer = wb.kernel(kernels.autotuned_add())
    newer.definition.source += "\n"
    cmd.state = with_kernel(cmd.state, newer.definition)
    use(cmd).press("Replay")
    assert (cmd.kernel, listed(out).count(2)) == (newer, 100)


def test_a_refused_member_stays_in_view_when_its_struct_is_closed(use, xp):
    kernel, out = wb.kernel("__global__ void k(int2 p, int* o) { *o = p.x; }"), xp.zeros(1, "i4")
    user = use(wb.launch(kernel, 1, [(1, 2), out], record_cmd=True))
    user.press("Open p")
    user.type("p.x", "abc")
    user.press("Open p")
    user.press("Replay")
    assert ("p.x = abc: 'abc' is not a number" in user.errors, listed(out)) == (True, [0])
    user.press("Discard the value of p.x")
    user.press("Replay")
    assert listed(out) == [1]


def test_a_refused_value_in_another_node_stops_the_graph_and_comes_into_view(use, graph, cmd):
    user = use(graph)
    user.type("a", "abc")
    user.pick(1)
    user.press("Replay")
    assert (user.control("a")["value"], "Nothing ran" in user.errors) == ("abc", True)
    assert factor(cmd) == 0


def test_arrays_that_share_a_parameters_name_are_told_apart(use, xp):
    kernel = wb.kernel("__global__ void put(int* out) { *out = 1; }")
    arrays = [xp.zeros(1, "i4") for _ in range(3)]
    with wb.capture() as graph:
        kernel[1](arrays[0])
        kernel[1](arrays[1])
        wb.fill(arrays[2], 5)
    user = use(graph)
    user.press("Replay")
    names = ["out of #0 put", "out of #1 put", "the target of #2 fill"]
    assert user.panel.tables["outputs"]["array"].tolist() == names
    user.pick(1, within="[aria-label=outputs] tr")
    assert user.dom.select_one("figure b").text == names[1]


@pytest.mark.nvrtc
def test_the_text_the_verdict_and_the_waves_agree_on_occupancy(use, xp):
    kernel = wb.kernel(
        "__global__ void k(float* x) { float v[100];\n#pragma unroll\n"
        "for (int i = 0; i < 100; ++i) v[i] = x[i]; __syncthreads();\n#pragma unroll\n"
        "for (int i = 0; i < 100; ++i) x[i] += v[i]; }"
    )
    launch = wb.launch(kernel, 1, [xp.zeros(100, "f4")], record_cmd=True)
    user = use(launch)
    user.press("Occupancy")
    assert user.verdict == "Occupancy is 25% on sm_90, limited by registers."
    assert (user.verdict in str(launch), "holds 2 blocks" in user.text) == (True, True)


@marked(cpu_only)
def test_unknown_registers_give_only_a_bound_everywhere(use, device, monkeypatch):
    monkeypatch.delattr("workbench.devices.cuda.compiling.nvrtc", raising=False)
    monkeypatch.setitem(sys.modules, "workbench.devices.cuda.compiling.nvrtc", None)
    launch = wb.launch(wb.kernel("__global__ void unknown() {}"), 1, record_cmd=True)
    user = use(launch)
    user.press("Occupancy")
    assert user.verdict == "Occupancy is at most 100% on sm_90. The registers are unknown."
    assert (user.verdict in str(launch), "limited by" in user.text + str(launch)) == (True, False)
    assert all(words in user.text for words in ("Waves, at best", "pip install"))


def test_a_two_dimensional_array_is_shown_as_three_images(use, xp):
    kernel = wb.kernel("__global__ void k(float* m) { m[threadIdx.x * 33] = 1; }")
    user = use(kernel[1](xp.zeros((32, 32), np.float32), block_dim=32, record_cmd=True))
    user.press("Replay")
    assert user.verdict == "Replay 1 changed m: 32 of 1,024 values."
    images = [axes.images[0].get_array() for axes in wb.plot(user.panel, "changes").axes]
    assert (len(user.dom.select("image")), (images[2][..., 3] == np.eye(32)).all()) == (3, True)


def test_new_code_that_awaits_a_macro_gets_its_arguments_by_name(use, xp):
    source, out = "__global__ void k(T* o, int rows, int cols) { *o = rows; }", xp.zeros(1, "i4")
    user = use(wb.kernel(source)[1](out, 3, 7, T="int", record_cmd=True))
    wb.kernel(source.replace("int rows, int cols", "int cols, int rows"))
    user.refresh()
    user.press("Use the new code")
    user.press("Replay")
    assert listed(out) == [3]


def test_variables_are_part_of_a_launchs_state(use, xp):
    source = "__constant__ int w; __device__ int calls[2]; __global__ void k() { calls[1] += w; }"
    kernel = wb.kernel(source)
    kernel.variables["w"] = 5
    user = use(kernel[1](block_dim=1, record_cmd=True))
    user.press("Replay")
    assert user.rows("outputs") == [["calls", "1 of 2 values", "1", "[0]", "[5]"]]
    kernel.variables["w"] = 7
    user.refresh()
    assert "w was set" in user.verdict
    wb.kernel(source)
    user.refresh()
    assert "redefined. This still has the earlier code. The new code has its own" in user.text


def test_only_a_source_that_defines_a_kernel_can_fail_for_it(use, cmd):
    user = use(cmd)
    with pytest.raises(wb.errors.CompileError):
        wb.kernel("// like void saxpy()\n__global__ void other() { saxpy() }")
    user.refresh()
    assert "did not compile" not in user.text


def test_a_graph_is_not_edited_under_a_replay(use, cmd):
    release = threading.Event()
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: release.wait(60)))
    with wb.capture() as graph:
        cmd.launch()
    user = use(graph)
    user.press("Replay", wait=False)
    user.type("a", "0")
    release.set()
    assert (user.panel.wait(60), "A replay is running" in user.errors, factor(cmd)) == (
        True,
        True,
        2,
    )


@marked(cpu_only)
def test_a_failure_goes_out_of_date_too(use, cmd):
    user = use(cmd)
    user.type("n", "1001")
    user.press("Replay")
    user.type("n", "1000")
    assert user.verdict.startswith("Out of date (n: 1001 → 1000)")


def test_a_logs_rows_keep_their_edits(use, cmd):
    with wb.record() as log:
        cmd.launch()
        cmd.launch()
    user = use(log)
    user.type("a", "50")
    user.pick(1)
    assert user.control("a")["value"] == "2.0"
    user.pick(0)
    assert user.control("a")["value"] == "50.0"


def test_tune_runs_the_values_on_show_and_says_if_there_are_none(use, cmd):
    user = use(cmd, wb.Space(num_warps=[1, 2]))
    user.type("values to try", "")
    assert user.control("values to try")["value"] == "num_warps = 1, 2"
    user.type("values to try", "N = 1,000, 2,000")
    assert "Commas separate values" in user.errors
    cmd.block_dim = 32
    user = use(cmd)
    user.press("Tune")
    assert "record the launch without block_dim" in user.errors


def test_dynamic_shared_memory_has_a_box(use, xp):
    kernel = wb.kernel("__global__ void k() { extern __shared__ int s[]; s[threadIdx.x] = 1; }")
    user = use(launch := kernel[1](block_dim=32, record_cmd=True))
    user.type("shared_mem", "128")
    user.press("Replay")
    assert (launch.shared_mem, user.errors) == (128, "")


def test_an_open_panel_lets_go_of_what_the_user_has_freed(use, saxpy, xp, monkeypatch):
    y, variables = xp.zeros(8, "f4"), {}
    monkeypatch.setattr(live_entries, "shell", lambda: SimpleNamespace(user_ns=variables))
    variables["mine"], alive = saxpy[1](1.0, y + 1, y, 8, record_cmd=True), weakref.ref(y)
    with wb.capture() as graph:
        variables["mine"].launch()
    of_graph, everything = use(graph), use()
    of_graph.press("Replay")
    everything.press("mine")
    graph.close()
    del y, variables["mine"]
    of_graph.refresh()
    everything.refresh()
    everything.refresh()
    gc.collect()
    assert alive() is None
