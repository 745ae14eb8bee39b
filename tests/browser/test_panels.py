"""Each panel in real JupyterLab, driven as a user would, and judged by its effects."""

import re

import pytest
from browser.steps import button, enter, replay, tab

pytestmark = [pytest.mark.browser, pytest.mark.cpu]

ATTACK = "<img src=x onerror=window.owned=1>$x^2$"
UNROLLED = """%%cuda -q --macro UNROLL
__global__ void unrolled(volatile const float* x, float* y) {
    static_assert(UNROLL != 3, "three is refused");
    while (UNROLL == 7 && x[0] == 0) {}
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < 1000) y[i] += x[i];
}"""
RECORD = (
    "cmd = wb.launch(unrolled, 1000, [x, y], config=wb.Config({'UNROLL': 1}), record_cmd=True)\n"
)


def middle(target, column, row):
    """Return the centre of a lattice's cell."""
    box = target.bounding_box()
    columns, rows = (int(target.get_attribute(f"data-{n}")) for n in ("columns", "rows"))
    return {"x": box["width"] * (column + 0.5) / columns, "y": box["height"] * (row + 0.5) / rows}


def test_edit_a_scalar_press_replay_and_the_array_has_changed(lab, expect):
    panel = lab.panel("cmd")
    expect(lab.notebook.locator(".wb-static")).to_be_hidden()
    # With no Enter: leaving the box for the button is enough.
    panel.get_by_label("a", exact=True).fill("5")
    replay(panel, 1)
    assert lab.python("float(y[1])") == "5.0"
    enter(panel, "a", "1")
    enter(panel, "runs", "3")
    panel.get_by_label("restore inputs first").check()
    replay(panel, 2)
    assert lab.python("float(y[1])") == "1.0"
    expect(panel.get_by_role("table", name="replays")).to_contain_text("a: 5.0 → 1.0")
    expect(panel.get_by_role("table", name="arguments")).to_contain_text("[0, 1, 2, 3, …]")


def test_presses_that_queue_behind_a_busy_kernel_make_one_run(lab, expect):
    panel = lab.panel("cmd")
    lab.add("import time; time.sleep(1.5)")
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    button(panel, "Replay").click(click_count=3)
    expect(panel).to_contain_text("Replay 1 ")
    lab.settle()
    assert lab.python("float(y[1])") == "2.0"


def test_the_packet_links_its_map_and_table_and_keeps_64_bits(lab, expect):
    lab.run(
        "%%cuda -q\nstruct P { char c; size_t v; };\n__global__ void k(P p, size_t* o) {*o = p.v;}"
    )
    panel = lab.panel(
        "out = np.zeros(1, 'u8'); wb.launch(k, 1, [{'c': 1, 'v': 2}, out], record_cmd=True)"
    )
    button(panel, "Open p").click()
    tab(panel, "Packet")
    panel.locator("rect[data-link='p.v']").hover()
    expect(panel.locator("tr.wb-lit[data-link='p.v']")).to_have_count(2)
    expect(panel.locator(".wb-tip")).to_contain_text("bytes 8 to 15")
    panel.locator("tr[data-link=p]").last.hover()
    expect(panel.locator("rect.wb-lit")).to_have_count(2)
    enter(panel, "p.v", "18446744073709551615")
    replay(panel, 1)
    assert lab.python("int(out[0])") == str(2**64 - 1)


def test_a_trace_follows_clicks_in_the_bounds_picture(lab, expect):
    panel = lab.panel("wb.trace(cmd)")
    blocks, threads = (panel.locator(f"[data-cells={name}]") for name in ("grid", "block"))
    blocks.click(position=middle(blocks, 2, 0))
    expect(panel).to_contain_text("Writes 512–543.")
    threads.click(position=middle(threads, 5, 1))
    panel.get_by_role("tab", name="The thread").click()
    expect(panel).to_contain_text("Writes 549.")


def test_the_bounds_are_read_zoomed_and_changed(lab, expect):
    panel = lab.panel("cmd")
    lanes = panel.locator("[data-cells=block]")
    lanes.hover(position=middle(lanes, 8, 7))
    expect(panel.locator(".wb-readout")).to_contain_text("3 × 256 + 232 = 1,000 ≥ 1,000")
    enter(panel, "block", "2048")
    expect(panel.get_by_role("alert")).to_contain_text("over the limit of 1,024")
    expect(panel.get_by_label("block", exact=True)).to_have_value("2048")
    panel.get_by_label("block", exact=True).press("Escape")
    expect(panel.get_by_label("block", exact=True)).to_have_value("256")
    panel.get_by_role("slider").press("ArrowLeft")
    expect(panel.get_by_label("block", exact=True)).to_have_value("224")
    enter(panel, "dim", "1e9")
    enter(panel, "block", "128")
    enter(panel, "cluster", "2")
    expect(panel).to_contain_text("7,812,500 blocks")
    assert lab.python("cmd.bounds.size, cmd.block_dim, cmd.cluster_dim") == "(1000000000, 128, 2)"
    grid = panel.locator("[data-cells=grid]")
    grid.click(position=middle(grid, 1, 0))
    expect(panel).to_contain_text("Blocks 16,384 to 32,767")
    tab(panel, "Occupancy")
    panel.get_by_label("architecture").select_option("sm_75")
    enter(panel, "registers", "128")
    expect(panel).to_contain_text("4 blocks, 16 of 32 warps")


def test_the_log_filters_as_one_types_and_replays_a_row(lab, expect):
    panel = lab.panel(
        "with wb.record() as log:\n    for a in range(30): saxpy[4 + a](a, x, y, 1000)\n"
        "y[:] = 0\nlog"
    )
    panel.get_by_label("Filter launches").press_sequentially("grid>=32", delay=5)
    expect(panel.locator("table[aria-label=launches] tbody tr")).to_have_count(2)
    expect(panel.get_by_label("Filter launches")).to_have_value("grid>=32")
    panel.get_by_text("a: 28.0 → 29.0").click()
    replay(panel, 1)
    assert lab.python("float(y[1])") == "29.0"


def test_a_graphs_node_is_picked_and_edited(lab, expect):
    panel = lab.panel(
        "with wb.capture() as graph:\n    wb.fill(y, 0); cmd.launch(); cmd.launch()\ngraph"
    )
    panel.locator("rect[data-pick='2']").click()
    expect(panel.locator("tr.wb-picked")).to_have_attribute("data-pick", "2")
    expect(panel.locator(".wb-side")).to_contain_text("Node #2")
    enter(panel, "a", "10")
    replay(panel, 1)
    assert lab.python("float(y[1]), graph.nodes[1].args['a']") == "(12.0, 2.0)"


def test_a_sweep_is_explored_compared_and_applied(lab, expect):
    lab.run(UNROLLED)
    panel = lab.panel(
        RECORD + "wb.tune(cmd, wb.Space(UNROLL=[1, 2, 3], num_warps=[1, 4]), progress=False)"
    )
    expect(panel).to_contain_text("Failed: 2 compile_error")
    tab(panel, "Heat map")
    panel.locator("rect[aria-label*='UNROLL=2, num_warps=1']").click()
    expect(panel.locator("tr.wb-picked")).to_have_count(1)
    expect(panel).to_contain_text("32 blocks of 32 threads")
    replay(panel, 1)
    panel.locator("rect[aria-label*='UNROLL=2, num_warps=4']").click(modifiers=["Shift"])
    expect(panel.get_by_role("table", name="differences")).to_contain_text("num_warps")
    panel.get_by_role("button", name="Copy").click()
    pasted = lab.page.evaluate("navigator.clipboard.readText()")
    assert lab.python(f"({pasted}, cmd.block_dim, float(y[1]))") == "(None, 128, 1.0)"
    panel.locator("rect[aria-label*='UNROLL=1, num_warps=1']").click()
    panel.get_by_role("button", name="Apply to cmd").click()
    expect(panel.get_by_role("button", name="In use by cmd")).to_be_disabled()
    panel.locator("tr", has_text="compile_error").first.click()
    expect(panel.get_by_role("alert")).to_contain_text("three is refused")
    expect(button(panel, "Replay")).to_have_count(0)


def test_tune_shows_live_results_and_stop_works(lab, expect):
    lab.run(UNROLLED)
    panel = lab.panel(RECORD + "panel = wb.show(cmd, timeout=600); panel")
    tab(panel, "Sweep")
    panel.get_by_label("values to try").fill("UNROLL = 1, 2, 7, 4")
    button(panel, "Tune").click()
    expect(panel).to_contain_text(re.compile(r"2 of 4 configs, about \d+ s left"))
    expect(panel.locator("table[aria-label=trials] tbody tr")).to_have_count(2)
    assert lab.python("6 * 7") == "42"
    panel.get_by_role("button", name="Stop", disabled=False).click()
    expect(panel).to_contain_text("Interrupted after 2 of 4")
    expect(panel).not_to_contain_text("times as fast as the starting config")
    assert lab.python("len(panel.sweep.trials), float(y.sum())") == "(2, 0.0)"


def test_the_workbench_follows_the_notebook_and_leads_from_a_kernel_to_its_launch(lab, expect):
    panel = lab.panel("wb.show()")
    magic = lab.panel("%%cuda\n__global__ void twice(float* x) { x[threadIdx.x] *= 2; }")
    expect(magic.locator(".wb-keyword").first).to_have_text("__global__")
    lab.run("doubling = twice[1](x, block_dim=4, record_cmd=True)")
    panel.locator("nav").get_by_role("button", name="twice").click()
    expect(panel.locator("nav").get_by_role("button", name="cmd")).to_have_count(0)
    panel.get_by_role("tab", name="Launches and sweeps (1)").click()
    panel.get_by_role("cell", name="doubling").click()
    replay(panel, 1)
    assert lab.python("x[:5].tolist()") == "[0.0, 2.0, 4.0, 6.0, 4.0]"
    expect(lab.run("%%cuda\n__global__ void bad() { 1 +; }")).to_contain_text("at line 2")


def test_everything_works_by_keyboard(lab, expect):
    panel = lab.panel("wb.tune(cmd, wb.Space(num_warps=[1, 2, 4]), progress=False)")
    cells, press = lab.notebook.locator(".jp-Cell").count(), lab.page.keyboard.press

    def tab_to(selector):
        for _ in range(60):
            if lab.page.evaluate("s => document.activeElement.matches(s)", selector):
                return
            press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    button(panel, "Tune").focus()
    tab_to("[role=tab]")
    press("ArrowRight")
    expect(panel.get_by_role("tab", name="Heat map")).to_have_attribute("aria-selected", "true")
    tab_to("tbody")
    # Outside a panel, "b" would add a cell.
    for key in ("ArrowDown", "ArrowDown", "Enter", "b", "ArrowDown", " "):
        press(key)
    expect(panel.locator("tr.wb-picked")).to_have_count(2)
    expect(panel).to_contain_text("What differs")
    press("Shift+Tab")
    assert lab.page.evaluate("document.activeElement.matches('th button')")
    tab_to(".wb-detail .wb-play")
    press("Enter")
    expect(panel).to_contain_text("Replay 1 ")
    tab(panel, "Threads")
    tab_to("[data-cells=block]")
    press("ArrowRight")
    expect(panel.locator(".wb-readout")).to_contain_text("lane 8, idle")
    press("Enter")
    expect(panel.get_by_role("tab", name="Block")).to_have_attribute("aria-selected", "true")
    assert (lab.python("float(y[1])"), lab.notebook.locator(".jp-Cell").count()) == ("2.0", cells)


def test_users_text_stays_text(lab, expect):
    panel = lab.panel(
        f"a = {ATTACK!r}\n"
        "trials = (wb.Trial(wb.Config({'A': a}), 'ok', samples=(1, 2)),"
        " wb.Trial(wb.Config(), 'wrong', a))\n"
        "wb.Sweep(trials, a, a, False, a, a, (a,))"
    )
    panel.locator("rect[data-pick='0']").hover()
    expect(panel.locator(".wb-tip")).to_contain_text(ATTACK)
    expect(panel.locator(".wb-title strong").first).to_have_text(ATTACK)
    assert (
        lab.notebook.locator(".wb img:not(.wb-image), .wb mjx-container").count(),
        lab.page.evaluate("window.owned"),
    ) == (0, None)


@pytest.mark.parametrize("code", ["cmd", "wb.show(cmd)", "panel = wb.show(cmd); panel"])
def test_running_a_cell_again_closes_its_old_panel(lab, code):
    count = "len(__import__('ipywidgets').widgets.widget._instances)"
    panel = lab.panel(code)
    before = lab.python(count)
    for _ in range(3):
        lab.command("notebook:run-cell")
    replay(panel, 1)
    assert lab.python(count) == before


@pytest.mark.parametrize("secure", [True, False])
def test_triton_configs_are_copied(lab, expect, secure):
    panel = lab.panel(
        f"trial = wb.Trial(wb.Config({{'SECURE': {secure}}}), 'ok', reported_time=1e-3)\n"
        "wb.Sweep((trial,), 'k', 'A GPU', False, 'reported by Triton', 'unknown', for_triton=True)"
    )
    if not secure:
        lab.page.evaluate("navigator.clipboard.writeText = undefined")
    try:
        panel.get_by_role("button", name="Copy Triton configs").click()
        expect(panel.get_by_role("button", name="Copied")).to_be_visible(timeout=5000)
    finally:
        lab.page.evaluate("delete navigator.clipboard.writeText")
    pasted = lab.page.evaluate("navigator.clipboard.readText()")
    assert f"triton.Config({{'SECURE': {secure}}})" in pasted
    expect(panel.get_by_role("button", name="Copy Triton configs")).to_be_visible()


def test_tune_says_why_it_names_no_winner_and_works_on_real_data(lab, expect):
    lab.run(
        "%%cuda -q\n__global__ void add(const int* x, int* y) { atomicAdd(y, x[threadIdx.x]); }"
    )
    lab.run(
        "ids = np.zeros(1024, 'i4'); cmd = wb.launch(add, 1, [ids, ids[:1] + 0], record_cmd=True)"
    )
    panel = lab.panel("wb.show(cmd, wb.Space(num_warps=[1, 2]))")
    button(panel, "Tune").click()
    expect(panel).to_contain_text("since 'x' holds only zeros", timeout=30_000)
    lab.run("ids[:32] = np.arange(32)")
    button(panel, "Tune").click()
    expect(panel).to_contain_text("Fastest of 2 configs", timeout=30_000)
    expect(panel).not_to_contain_text("holds only zeros")
