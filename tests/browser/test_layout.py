"""Panels fit a laptop's screen, and read well in both themes."""

import itertools

import pytest
from browser.steps import button, enter, replay, tab, verdict

pytestmark = [pytest.mark.browser, pytest.mark.cpu]

ENDLESS = """%%cuda -q
__global__ void endless(volatile float* y) { while (y[0] == 0) {} }"""


@pytest.fixture
def laptop(lab):
    """With the file browser open, as JupyterLab starts."""
    lab.page.set_viewport_size({"width": 1366, "height": 768})
    lab.command("application:toggle-left-area")
    yield lab
    lab.command("application:toggle-left-area")
    lab.page.set_viewport_size({"width": 1280, "height": 1800})


def test_editing_and_every_action_need_no_scrolling(laptop, expect):
    laptop.clear()
    panel = laptop.panel("wb.show(cmd, wb.Space(num_warps=[1, 2]))")
    place = button(panel, "Replay").bounding_box()
    enter(panel, "a", "3")
    for tool, words in [("Replay", "changed y"), ("Check", "No errors"), ("Tune", "Fastest of 2")]:
        button(panel, tool).click()
        expect(verdict(panel)).to_contain_text(words)
        expect(panel).to_be_in_viewport(ratio=1)
        assert button(panel, "Replay").bounding_box() == place
    sizes = panel.evaluate(
        "p => [...p.querySelectorAll('*')].filter(e => !e.closest('.wb-verdict'))"
        ".map(e => parseFloat(getComputedStyle(e).fontSize))"
    )
    assert verdict(panel).evaluate("e => parseFloat(getComputedStyle(e).fontSize)") > max(sizes)
    expect(panel.locator(".wb-callout.wb-amber, .wb-badge.wb-amber")).to_have_count(0)


def test_with_many_arguments_the_shape_stays_in_view(laptop, expect):
    parameters = ", ".join(f"int v{n}" for n in range(40))
    laptop.run(f"%%cuda -q\n__global__ void wide({parameters}) {{}}")
    laptop.clear()
    panel = laptop.panel("wb.launch(wide, 1, [0] * 40, record_cmd=True)")
    expect(panel).to_be_in_viewport(ratio=1)
    expect(panel.get_by_label("cluster", exact=True)).to_be_in_viewport(ratio=1)


def test_a_picked_rows_detail_opens_in_view(laptop, expect):
    panel = laptop.panel("wb.tune(cmd, wb.Space(num_warps=[1, 2, 4, 8, 16]), progress=False)")
    panel.locator("tr[data-pick='1']").click()
    expect(button(panel, "Replay")).to_be_in_viewport(ratio=1)
    expect(panel.locator(".wb-paste")).to_be_in_viewport(ratio=1)


def test_long_work_shows_progress_and_jupyters_interrupt_stops_it(lab, expect):
    lab.run(ENDLESS)
    panel = lab.panel("endless[1](y, block_dim=1, record_cmd=True)")
    for tool in ("Replay", "Check"):
        button(panel, tool).click()
        expect(panel.locator(".wb-progress")).to_contain_text("2 s so far")
        lab.command("notebook:interrupt-kernel")
        expect(panel).to_contain_text("Stopped")
        expect(button(panel, tool)).to_be_enabled()


def test_terms_are_explained_and_a_matrix_is_shown_as_images(lab, expect):
    panel = lab.panel("saxpy[4](2.0, x, y.reshape(20, 50), 1000, record_cmd=True)")
    tab(panel, "Occupancy")
    expect(panel.locator("abbr[title^='A streaming multiprocessor']").first).to_have_text("SM")
    replay(panel, 1)
    expect(panel.locator("figure:has(image) b")).to_have_text(["y before", "After", "Difference"])


def test_a_result_is_saved_and_exported(lab, expect):
    panel = lab.panel("cmd")
    button(panel, "Save").click()
    panel.get_by_label("file", exact=True).fill("mine.wbl")
    button(panel, "Save file").click()
    expect(panel).to_contain_text("Saved as")
    assert lab.python("wb.load('mine.wbl').args['n']") == "1000"
    button(panel, "Export").click()
    with lab.page.expect_download() as download:
        button(panel, "Plot, as PNG").click()
    assert download.value.suggested_filename == "saxpy.png"
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


LEGIBLE = """panel => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const luminance = (...layers) => {
        for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => (v / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const unread = "style, option, title, [aria-disabled], .wb-swatch";
    const contrasts = [...panel.querySelectorAll(`:not(${unread})`)]
        .filter(e => [...e.childNodes].some(n => n.nodeType === 3 && n.data.trim()))
        .map(e => {
            const under = [];
            for (let up = e; panel.contains(up); up = up.parentElement) {
                under.unshift(getComputedStyle(up).backgroundColor);
            }
            const ink = getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"];
            const [a, b] = [luminance(...under, ink), luminance(...under)];
            return Math.max(a / b, b / a);
        });
    const right = panel.getBoundingClientRect().right;
    const spilt = [...panel.querySelectorAll(":not(.wb-scroll *, .wb-listing *)")]
        .filter(e => e.getBoundingClientRect().right > right + 1);
    return [Math.min(...contrasts), spilt.map(e => e.outerHTML.slice(0, 80)), right];
}"""


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_panel_is_legible_and_fits_800_pixels(lab, theme):
    lab.theme(theme)
    lab.page.set_viewport_size({"width": 800, "height": 1800})
    lab.run("with wb.capture() as graph: cmd.launch()\nwith wb.record() as log: cmd.launch()")
    sweep = "wb.tune(cmd, wb.Space(num_warps=[1, 2, 64]), progress=False)"
    try:
        for code in ("cmd", "log", "graph", sweep, "wb.measure(cmd)", "wb.show()"):
            contrast, spilt, right = lab.panel(code).evaluate(LEGIBLE)
            assert (code, contrast >= 4.5, spilt, right <= 800) == (code, True, [], True), contrast
        copies = lab.notebook.locator(".wb-static").all()
        assert (len(copies), min(each.evaluate(LEGIBLE)[0] for each in copies) >= 4.5) == (6, True)
    finally:
        lab.page.set_viewport_size({"width": 1280, "height": 1800})


def test_the_ticks_of_an_effect_stay_apart(lab):
    panel = lab.panel(
        "space = wb.Space(A=range(16, 257, 16), **dict.fromkeys('BCDEFG', [0, 1]))\n"
        "trials = (wb.Trial(c, 'ok', samples=(c.kwargs['A'] * 2e-6,)) for c in space)\n"
        "wb.Sweep(tuple(trials), 'k', 'A GPU', False, '', '')"
    )
    panel.get_by_role("tab", name="Effects").click()
    ticks = panel.locator("svg[aria-label=A] text[text-anchor=middle]")
    ticks.first.wait_for()
    for width in range(500, 1181, 40):
        panel.evaluate("(panel, width) => panel.style.width = `${width}px`", width)
        boxes = [tick.bounding_box() for tick in ticks.all()]
        assert min(b["x"] - a["x"] - a["width"] for a, b in itertools.pairwise(boxes)) > 3
