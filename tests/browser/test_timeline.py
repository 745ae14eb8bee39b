"""A timeline's panel in JupyterLab."""

import pytest
from browser.steps import button, tab, verdict

pytestmark = [pytest.mark.browser, pytest.mark.cpu]


def test_a_cell_is_recorded_and_a_drag_zooms_without_picking(lab, expect):
    panel = lab.panel("%%timeline\nfor _ in range(5):\n    cmd.launch()")
    expect(verdict(panel)).to_contain_text("Emulated")
    tab(panel, "Lines")
    expect(panel.locator("tbody tr")).to_contain_text(["]:3cmd.launch()5"])
    box, mouse = panel.locator("rect[data-pick]").first.bounding_box(), lab.page.mouse
    mouse.move(box["x"] + box["width"] / 4, box["y"] + 5)
    mouse.down()
    mouse.move(box["x"] + box["width"] / 4 + 8, box["y"] + 5, steps=3)
    mouse.up()
    expect(button(panel, "Show all")).to_be_enabled()
    expect(panel.locator(".wb-event")).to_have_count(0)
    panel.locator("rect[data-pick]").first.click()
    expect(panel.locator(".wb-event")).to_contain_text("1 of 5")
