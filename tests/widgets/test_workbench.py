"""The registry, the whole workbench, and what holds for every panel."""

import gc
import sys
import weakref

import pytest
from sources import SAXPY, factor

import workbench as wb
from workbench.model import live_objects

ATTACK = "\"'><img src=x onerror=alert(1)><script>$x^$</script>"


@pytest.fixture(autouse=True)
def fresh_start():
    wb.registry.clear()
    live_objects._alive.clear()


def test_a_kernel_shows_its_source_and_leads_to_its_uses(use, cmd):
    wb.kernel("__global__ void waits(int* x) { *x = TILE; }")
    sweep = wb.tune(cmd, wb.Space(num_warps=[1, 2]), progress=False)
    user = use(wb.registry)
    assert [(row[0], *row[-2:]) for row in user.rows("kernels")] == [
        ("saxpy", "1", "1"),
        ("waits", "0", "0"),
    ]
    lines = [each.get_text().strip() for each in user.dom.select(".wb-listing div")]
    assert lines == list(map(str.strip, SAXPY.strip().splitlines()))
    assert "if" in [each.text for each in user.dom.select(".wb-keyword")]
    user.press("Launches and sweeps (2)")
    user.pick(0, within="[aria-label=uses] tr")
    user.press("Replay")
    user.pick(1, within="[aria-label=uses] tr")
    assert (factor(cmd), user.panel.sweep) == (2, sweep)
    user.type("Filter kernels", "waits")
    user.pick(1)
    assert "needs macros from a config" in user.text


@pytest.mark.nvrtc
def test_ptx_for_any_architecture(use, saxpy):
    user = use(saxpy)
    user.press("PTX")
    user.type("architecture", "sm_80")
    assert (".target sm_80" in user.text, "registers" in user.text) == (True, True)
    assert ".entry" in saxpy.ptx()


def test_with_no_gpu_compiler_the_panel_says_what_to_install(use, device, monkeypatch):
    kernel = wb.kernel("__global__ void bare() {}")
    monkeypatch.delattr("workbench.devices.cuda.compiling.nvrtc", raising=False)
    monkeypatch.setitem(sys.modules, "workbench.devices.cuda.compiling.nvrtc", None)
    user = use(kernel)
    user.press("PTX")
    user.type("architecture", "sm_75")
    assert ("pip install" in user.text, user.errors) == (True, "")


def test_a_choice_in_the_workbench_drives_the_rest(use, cmd):
    other = wb.launch(wb.kernel("__global__ void other() {}"), 1, record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    user = use()

    def entries():
        return [" ".join(each.stripped_strings) for each in user.dom.select("nav button")]

    def choose(words):
        user.click(user.dom.select("nav button")[entries().index(words)])

    assert entries()[3:] == ["saxpy 4 blocks of 256", "other 1 block of 256", "saxpy 1 node"]
    choose("saxpy 2 uses")
    assert entries()[3:] == ["saxpy 4 blocks of 256", "saxpy 1 node"]
    choose("saxpy 4 blocks of 256")
    user.type("block", "128")
    user.press("Replay")
    user.type("values to try", "num_warps = 1, 2")
    user.press("Tune")
    assert entries()[3:5] == ["saxpy 8 blocks of 128", "saxpy 1 node"]
    assert entries()[5].startswith("saxpy 2 configs, best")
    choose("saxpy 1 node")
    assert user.dom.select_one(".wb-related b").text == "saxpy"
    choose("saxpy 8 blocks of 128")
    user.press("Output")
    assert "Replay 1" in user.text
    assert (other.bounds.size, len(graph.nodes)) == (1, 1)


def test_the_workbench_keeps_nothing_alive_that_it_only_lists(use, saxpy, xp):
    x = xp.zeros(4, "f4")
    launch, alive = wb.launch(saxpy, 4, [1, x, x, 4], record_cmd=True), weakref.ref(x)
    user = use()
    user.press("Launches and sweeps (1)")
    del x, launch
    gc.collect()
    user.refresh()
    assert (alive(), "Launches and sweeps (0)" in user.text) == (None, True)


def test_users_text_stays_text(use, device):
    kernel = wb.kernel(f"__global__ void k() {{}} // {ATTACK}")
    trials = [
        wb.Trial(wb.Config({"A": ATTACK, "B": 1}), "ok", samples=(1.0, 1.1)),
        wb.Trial(wb.Config({"A": 1, "B": ATTACK}), "wrong", ATTACK),
    ]
    sweep = wb.Sweep(tuple(trials), ATTACK, ATTACK, False, ATTACK, "expected", (ATTACK,))
    timing = wb.Timing((1.0,), 0.0, ATTACK, False, (ATTACK,))
    users = [use(each) for each in (kernel, None, timing, live_objects.note(sweep))]
    pages = [user.dom for user in users]
    users[-1].pick(1, second=True)
    users[-1].type("Filter trials", f"A>{ATTACK}")
    for tab in ("Heat map", "Effects", "Progress", "Samples"):
        users[-1].press(tab)
        pages.append(users[-1].dom)
        assert "<script" not in users[-1].panel.static_copy()["text/html"]
        wb.plot(users[-1].panel)._repr_png_()
    for page in pages:
        assert ATTACK in page.get_text() + "".join(
            each["aria-label"] for each in page.select("[aria-label]")
        )
        assert not page.select("img, script, [onerror]")


def test_the_static_copy_has_tables_and_plots_but_no_controls(use, cmd):
    with wb.record() as log:
        cmd.launch()
    with wb.capture() as graph:
        cmd.launch()
    sweep = wb.tune(cmd, wb.Space(num_warps=[1, 2]), progress=False)
    wanted = {cmd: "ts", log: "ts", graph: "ts", sweep: "ts", None: "t", wb.measure(cmd): "s"}
    for subject, kinds in wanted.items():
        page = use(subject).panel.static_copy()["text/html"].partition("</style>")[2]
        assert ("<table" in page, "<svg" in page) == ("t" in kinds, "s" in kinds)
        assert not any(part in page for part in ("<button", "<input", "data-part", 'role="alert"'))


def test_objects_print_readable_text(cmd, capsys):
    with wb.record() as log:
        cmd.launch()
    with wb.capture() as graph:
        cmd.launch()
    trials = tuple(wb.Trial(wb.Config({"N": n}), "ok", samples=(n * 1e-3,)) for n in range(1, 31))
    for each in (cmd, log, graph, wb.Sweep(trials, "k", "cpu", True, "", ""), wb.show(cmd.bounds)):
        print(each)
    text = capsys.readouterr().out
    for words in (
        "float a = 2.0",
        "24 of 1,024 threads",
        "limited by",
        "waits for",
        "emulated time",
        "10 more",
    ):
        assert words in text
    assert "<" not in text
    with pytest.raises(wb.errors.ArgumentTypeError, match="no panel"):
        wb.show(42)


def test_looking_at_another_kernel_loses_neither_history_nor_a_tuned_sweep(use, cmd):
    wb.kernel("__global__ void other() {}")
    user = use(wb.registry)
    user.press("Launches and sweeps (1)")
    user.pick(0, within="[aria-label=uses] tr")
    user.press("Replay")
    user.type("values to try", "num_warps = 1, 2")
    user.press("Tune")
    user.pick(1)
    user.pick(0)
    user.press("Output")
    assert "Replay 1" in user.text
    user.panel.close()
    gc.collect()
    assert use(wb.registry).rows("kernels")[0][-1] == "1"
