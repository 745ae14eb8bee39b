import gc
import threading
import weakref
from pathlib import Path

import ipywidgets
import numpy as np
import pytest
from sources import cpu_only, factor, gpu_only, listed, marked, run_python

import workbench as wb


def test_once_or_n_times_with_a_history_of_edits(use, cmd, device):
    user = use(cmd)
    user.type("time direct launches too", "true")
    user.press("Replay")
    user.type("a", "1")
    user.type("block", "64")
    user.type("runs", "5")
    user.press("Replay")
    assert factor(cmd) == 7
    history = user.panel.tables["replays"]
    assert history["runs"].tolist() == [5, 1]
    assert (
        history["edited"][0] == "a: 2.0 → 1.0; num_warps: unset → 2; block: 256 → 64; grid: 4 → 16"
    )
    times = history.filter(like="_time")
    assert (times.shape[1], (times > 0).all(axis=None)) == (2 if device.emulated else 4, True)
    assert all("emulation" in name for name in times) == device.emulated
    assert user.rows("outputs") == [
        ["y", "999 of 1,000 values", "1", "[2, 4, 6, 8]", "[7, 14, 21, 28]"]
    ]


def test_restoring_goes_back_to_before_the_first_replay(use, cmd):
    user = use(cmd)
    user.press("Replay")
    user.press("Replay")
    user.type("restore inputs first", "true")
    user.type("runs", "3")
    user.press("Replay")
    assert factor(cmd) == 2
    user.press("Replay")
    assert user.verdict == "Replay 4 changed y: 999 of 1,000 values."


def test_restoring_never_undoes_the_users_own_writes(use, cmd):
    user = use(cmd)
    user.type("restore inputs first", "true")
    user.press("Replay")
    cmd.args["y"][...] = 100 * cmd.args["x"]
    for _ in range(2):
        user.press("Replay")
        assert factor(cmd) == 102


def test_a_replay_is_a_graph_and_is_not_logged(use, cmd, device, monkeypatch):
    begun, begin = [], device.executor.begin_capture
    monkeypatch.setattr(
        device.executor, "begin_capture", lambda *args: begun.append(1) or begin(*args)
    )
    user = use(cmd)
    user.type("time direct launches too", "false")
    with wb.record() as log:
        user.press("Replay")
    assert (begun, len(log), factor(cmd)) == ([1], 0, 2)
    assert "replay" not in user.panel.shown_plots()


def test_a_refused_count_blocks_the_press(use, cmd):
    user = use(cmd)
    user.type("runs", "1e9")
    user.press("Replay")
    assert ("from 1 to 100,000" in user.errors, factor(cmd)) == (True, 0)


def test_an_error_shows_and_the_button_works_again(use, cmd):
    calls = []

    def hook(meta):
        calls.append(1)
        if len(calls) == 1:
            raise ValueError("<b>bad hook</b>")

    cmd.set_config(wb.Config({}, pre_hook=hook))
    user = use(cmd)
    user.type("time direct launches too", "true")
    user.press("Replay")
    assert user.errors == "ValueError: <b>bad hook</b>"
    user.press("Replay")
    assert (len(calls), factor(cmd), user.errors) == (2, 2, "")
    assert "Direct launches are not timed" in user.text


def test_a_second_press_starts_no_second_run_and_stop_ends_the_first(use, cmd):
    release, calls = threading.Event(), []
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: calls.append(release.wait(60))))
    user, other = use(cmd), use(cmd)
    user.type("runs", "50")
    button = user.button("Replay")
    user.press("Replay", wait=False)
    user.click(button)
    other.press("Replay")
    assert (user.enabled("Replay"), "A replay is running" in other.errors) == (False, True)
    user.press("Stop", wait=False)
    release.set()
    user.until("Stopped after 1 of 50 runs")
    assert (calls, factor(cmd), user.enabled("Replay")) == ([True], 2, True)


@marked(cpu_only)
def test_stop_ends_an_endless_kernel_on_the_cpu_device(use, device):
    kernel = wb.kernel("__global__ void k(volatile int* x) { while (true) *x = 1; }")
    x = np.zeros(1, np.int32)
    user = use(wb.launch(kernel, 1, [x], record_cmd=True))
    user.press("Replay", wait=False)
    user.press("Stop")
    assert ("Stopped after 0 of 1" in user.text, user.enabled("Replay")) == (True, True)


@marked(cpu_only)
def test_a_fault_takes_the_last_results_place_and_leaves_the_arrays(use, cmd):
    user = use(cmd)
    user.press("Replay")
    user.type("n", "1001")
    user.press("Replay")
    assert (user.verdict, "line 4" in user.errors, factor(cmd)) == ("Replay failed.", True, 2)
    assert (user.dom.select("figure"), "outputs" in user.panel.tables) == ([], False)
    assert user.panel.tables["replays"]["outputs"].tolist() == ["failed", "y: 999 changed"]


@marked(gpu_only)
def test_memory_that_cannot_be_put_back_gets_no_extra_runs(use, cmd, xp):
    y = xp.zeros(1000, np.float32)
    cmd.set_param_by_name_from_ctype("y", y.data.ptr)
    user = use(cmd)
    user.press("Replay")
    assert ("are not compared" in user.text, listed(y)[1]) == (True, 2)
    user.type("restore inputs first", "true")
    user.press("Replay")
    assert ("raw address" in user.errors, listed(y)[1]) == (True, 2)


def test_memory_behind_a_table_of_pointers_gets_only_the_runs_asked_for(use, xp):
    y = xp.zeros(4, np.float32)
    kernel = wb.kernel("__global__ void k(float** rows, float* part) { *rows[0] += 1; }")
    table = xp.array([y.ctypes.data if xp is np else y.data.ptr], np.uint64)
    # The CPU device lets a kernel reach only its arguments.
    user = use(wb.launch(kernel, 1, [table, y if xp is np else None], block_dim=1, record_cmd=True))
    user.type("time direct launches too", "true")
    user.press("Replay")
    assert ("not timed" in user.text, listed(y)[0]) == (False, 1)


def test_what_a_kernel_prints_is_shown_once_for_each_run(use, device, capfd):
    kernel = wb.kernel('__global__ void k(int v) { printf("<b>%d\\n", v); }')
    user = use(wb.launch(kernel, 1, [7], block_dim=1, record_cmd=True))
    user.type("time direct launches too", "true")
    user.type("runs", "2")
    user.press("Replay")
    assert (user.dom.select_one(".wb-printed").text, capfd.readouterr().out) == ("<b>7\n" * 2, "")
    user.type("runs", "20")
    user.type("block", "1024")
    user.press("Replay")
    assert len(user.dom.select_one(".wb-printed").text) == 50_000
    assert "Only the first 50,000 characters" in user.text


@pytest.mark.gpu
def test_a_gpu_fault_is_explained_and_the_panel_still_works():
    code = """if True:
        import sys; sys.path.insert(0, sys.argv[1])
        import workbench as wb
        from panel_user import User
        kernel = wb.kernel("__global__ void k(int* x, long long at) { x[at] = 1; }")
        x = wb.set_device("cuda").xp.zeros(1, "i4")
        user = User(wb.show(wb.launch(kernel, 1, [x, 2**40], record_cmd=True)))
        user.press("Replay")
        print(user.text)
    """
    text = run_python(code, Path(__file__).parent, WORKBENCH_DEVICE="cuda").stdout
    for words in (
        "The GPU faulted",
        "restart the notebook's kernel",
        "cannot be read",
        "Replay failed",
    ):
        assert words in text


def test_device_variables_are_put_back_after_the_direct_launches(use, xp):
    out = xp.zeros(1, np.int32)
    kernel = wb.kernel("__device__ int calls; __global__ void k(int* out) { *out = ++calls; }")
    user = use(wb.launch(kernel, 1, [out], block_dim=1, record_cmd=True))
    user.type("time direct launches too", "true")
    user.press("Replay")
    assert listed(out) == [1]


def test_panels_never_break_a_capture(use, cmd):
    with wb.capture(wb.CaptureMode.GLOBAL) as graph:
        user = use(cmd)
        user.press("Replay")
        cmd.launch()
    assert ("unharmed" in user.errors, "[0, 1, 2, 3, …]" in user.text) == (True, True)
    graph.launch()
    assert factor(cmd) == 2


@marked(gpu_only)
def test_a_refresh_never_breaks_cupys_own_capture(use, cmd, xp):
    user = use(cmd)
    with xp.cuda.Stream() as stream:
        stream.begin_capture(xp.cuda.runtime.streamCaptureModeGlobal)
        cmd.launch()
        user.event("hello")
        graph = stream.end_capture()
    graph.launch()
    assert (factor(cmd), "[0, 1, 2, 3, …]" in user.text) == (2, True)


def test_thirty_presses_leave_one_plot_and_closing_frees_everything(use, cmd, xp):
    y = xp.zeros(1000, np.float32)
    widgets, alive = ipywidgets.widgets.widget._instances, weakref.ref(y)
    before = len(widgets)
    user = use(wb.launch(cmd.kernel, 4, [1.0, y, y, 4], record_cmd=True))
    counts = set()
    # A collection during the presses would hide a cycle that holds the array.
    gc.disable()
    try:
        for _ in range(30):
            user.press("Replay")
            counts.add((len(widgets), len(user.dom.select("figure"))))
        assert (len(counts), user.errors, len(user.panel.tables["replays"])) == (1, "", 30)
        user.panel.close()
        del y
        assert (len(widgets), alive() is None) == (before, True)
    finally:
        gc.enable()
    with pytest.raises(wb.errors.ArgumentValueError, match="closed"):
        user.panel.wait()


@marked(gpu_only)
@pytest.mark.serial
def test_closing_gives_back_the_copies_that_replay_made(use, saxpy, xp):
    x, pool = xp.ones(1 << 20, np.float32), xp.get_default_memory_pool()
    launch = wb.launch(saxpy, x.size, [1.0, x, x, x.size], record_cmd=True)
    gc.collect()
    before, user = pool.used_bytes(), use(launch)
    for _ in range(5):
        user.press("Replay")
    assert pool.used_bytes() - before in range(2 * x.nbytes, 3 * x.nbytes)
    user.panel.close()
    assert pool.used_bytes() - before < x.nbytes


def test_a_replay_whose_panel_is_out_of_sight_can_be_stopped_from_another(use, cmd):
    release = threading.Event()
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: release.wait(60)))
    lost, user = use(cmd), use(cmd)
    lost.type("runs", "1000")
    lost.press("Replay", wait=False)
    user.press("Replay")
    user.press("Stop it")
    release.set()
    assert (lost.panel.wait(60), factor(cmd), user.errors) == (True, 2, "")


@pytest.mark.parametrize("box", ["a", "block"])
def test_nothing_runs_while_a_box_holds_a_refused_value(use, cmd, box):
    user = use(cmd)
    user.type(box, "abc")
    user.type("cluster", "1")
    user.press("Occupancy")
    user.refresh()
    for button in ("Replay", "Check", "Tune"):
        user.press(button)
        assert f"Nothing ran, since 'abc' was refused for {box}." in user.errors
    assert (user.control(box)["value"], factor(cmd), user.panel.sweep) == ("abc", 0, None)
    user.press(f"Discard the value of {box}")
    assert user.errors == ""
    user.press("Replay")
    assert (factor(cmd), user.control(box).has_attr("aria-invalid")) == (2, False)


@marked(cpu_only)
def test_a_run_that_stop_cuts_short_is_reported(use, device):
    kernel = wb.kernel("__global__ void k(volatile int* x) { while (true) *x = 1; }")
    x = np.zeros(1, np.int32)
    user = use(wb.launch(kernel, 1, [x], record_cmd=True))
    user.press("Replay", wait=False)
    while not x[0]:
        user.panel.wait(0.01)
    user.press("Stop")
    assert "has done part of its writes" in user.text
