"""The panels' callbacks, on every device, with no browser."""

import gc
import weakref

import numpy as np
import pytest
from sources import factor, listed

import workbench as wb

ipywidgets = pytest.importorskip("ipywidgets")


def field(panel, name):
    return next(widget for p, widget in panel.fields.items() if p.name == name)


def live_widgets():
    return len(ipywidgets.widgets.widget._instances)


def test_replay_runs_the_launch_as_it_is_now(cmd, device):
    panel = wb.show(cmd)
    panel.button.click()
    field(panel, "a").value = "0.5"
    panel.button.click()
    cmd.set_param_by_name("a", 10.0)
    panel.button.click()
    assert (factor(cmd), field(panel, "a").value) == (12.5, "10.0")
    assert "[0, 12.5, 25, 37.5, …]" in panel.page.value
    assert "Replay 3" in panel.outcome.value
    assert ("emulation" in panel.outcome.value) == device.emulated


@pytest.mark.parametrize(("text", "message"), [("2.5", "integer"), ("1,5", "not a number")])
def test_a_refused_edit_is_explained_and_undone(cmd, text, message):
    panel = wb.show(cmd)
    field(panel, "n").value = text
    assert message in panel.problem.value
    assert (field(panel, "n").value, cmd.args["n"]) == ("1000", 1000)


def test_a_64_bit_field_is_exact(device, xp):
    out = xp.zeros(1, np.uint64)
    kernel = wb.kernel("__global__ void k(size_t v, size_t* out) { *out = v; }")
    panel = wb.show(wb.launch(kernel, 1, [0, out], record_cmd=True))
    field(panel, "v").value = "18446744073709551615"
    panel.button.click()
    assert listed(out) == [2**64 - 1]


def test_an_error_shows_and_a_second_press_starts_no_second_run(cmd):
    calls = []

    def hook(meta):
        calls.append(panel.button.click())
        if len(calls) == 1:
            raise ValueError("<b>bad hook</b>")

    cmd.set_config(wb.Config({}, pre_hook=hook))
    panel = wb.show(cmd)
    panel.button.click()
    assert "ValueError: &lt;b&gt;bad hook" in panel.problem.value
    panel.button.click()
    assert (len(calls), factor(cmd), panel.problem.value) == (2, 2, "")


def test_panels_never_break_a_capture(cmd):
    with wb.capture(wb.CaptureMode.GLOBAL) as graph:
        panel = wb.show(cmd)
        panel.button.click()
        cmd.launch()
    assert "unharmed" in panel.problem.value
    graph.launch()
    assert factor(cmd) == 2


def test_closing_frees_widgets_and_arrays(cmd, xp):
    y = xp.zeros(1000, np.float32)
    before, alive = live_widgets(), weakref.ref(y)
    panel = wb.show(wb.launch(cmd.kernel, 4, [1.0, y, y, 4], record_cmd=True))
    built = live_widgets()
    for _ in range(30):
        panel.button.click()
    assert live_widgets() == built
    panel.close()
    del y
    gc.collect()
    assert (live_widgets(), alive()) == (before, None)


def test_graph_and_log_panels(cmd):
    with wb.capture() as graph:
        wb.fill(cmd.args["y"], 0)
        cmd.launch()
    panel = wb.show(graph)
    panel.button.click()
    panel.picker.value = 1
    assert (factor(cmd), "Packet" in panel.detail.value) == (2, True)
    with wb.record() as log:
        cmd.launch()
        cmd.kernel[4](10.0, cmd.args["x"], cmd.args["y"], 1000)
    panel = wb.show(log)
    panel.picker.value = 1
    panel.button.click()
    assert factor(cmd) == 24
    graph.close()
    log.clear()
    assert (wb.show(graph).button.disabled, wb.show(log).button.disabled) == (True, True)


def test_sweep_panel_replays_rows_that_can_run(cmd, device, tmp_path):
    sweep = wb.tune(cmd, wb.Space(num_warps=[64, 1, 2]), save=tmp_path / "s.jsonl")
    panel = wb.show(sweep)
    assert "<svg" in panel.page.value
    assert ("emulation time" in panel.page.value) == device.emulated
    panel.button.click()
    assert (factor(cmd), cmd.config) == (2, wb.Config())
    panel.picker.value = 2
    assert (panel.button.disabled, "limit of 1,024" in panel.detail.value) == (True, True)
    loaded = wb.show(wb.load(tmp_path / "s.jsonl"))
    assert (loaded.button.disabled, "no kernel" in loaded.detail.value) == (True, True)
    assert len(wb.plot(sweep).axes[0].patches) == 2


def test_users_text_stays_text(device):
    attack = "<script>$x^$</script>"
    kernel = wb.kernel(f"__global__ void k() {{}} // {attack}")
    trials = [
        wb.Trial(wb.Config({"A": attack}), "ok", samples=(1.0,)),
        wb.Trial(wb.Config({"A": 1}), "wrong", f'">{attack}'),
    ]
    sweep = wb.Sweep(tuple(trials), attack, attack, False, attack, "expected")
    for page in (wb.show(obj).page.value for obj in (kernel, None, sweep)):
        assert "<script" not in page
        assert "&lt;script&gt;" in page


def test_the_picture_stays_small_at_any_size(cmd):
    for dim in (0, 1, (7, 9, 3), 2**38):
        cmd.set_dim(dim)
        for part in (cmd.bounds, cmd.packet, cmd.occupancy):
            assert len(wb.show(part).page.value) < 30_000
    cmd.set_dim(1000)
    assert wb.show(cmd.bounds).page.value.count('<rect class="wb-idle"') == 1 + 24
    with pytest.raises(wb.errors.ArgumentTypeError, match="no panel"):
        wb.show(42)
