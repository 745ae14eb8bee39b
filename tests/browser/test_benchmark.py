"""A benchmark's and a dispatch's panels in JupyterLab."""

import pytest
from browser.steps import button, tab, verdict
from sources import SAMPLES

pytestmark = [pytest.mark.browser, pytest.mark.cpu]


def test_the_chart_fills_in_and_then_a_point_leads_to_its_timeline(lab, expect):
    code = """import time, numpy as np
def inputs(n):
    time.sleep(0.4)
    return np.random.rand(n).astype("f4")
def mine(x):
    wb.launch(saxpy, x.size, [1.0, x, out := x.copy(), x.size])
    return out
wb.bench({"mine": mine, "numpy": lambda x: 2 * x}, inputs, {"n": [8, 64, 512]}, reference="numpy")
"""
    lab.page.evaluate(
        """() => new MutationObserver(() => {
            window.previewed ||= document.body.innerText.includes("so far");
        }).observe(document.body, {childList: true, subtree: true})"""
    )
    panel = lab.panel(code)
    expect(verdict(panel)).to_contain_text("numpy is fastest at every point")
    assert lab.page.evaluate("window.previewed")
    expect(lab.page.get_by_text("so far")).to_have_count(0)
    panel.locator("svg [data-pick='2']").click()
    button(panel, "Timeline").click()
    expect(panel).to_contain_text("mine at n = 64")
    expect(panel.locator("tbody tr").first).to_contain_text("saxpy")


def test_a_dispatch_shows_its_rule_and_its_sweeps(lab, expect):
    panel = lab.panel(f"wb.load({str(SAMPLES / 'dispatch-v1.wbd.gz')!r})")
    expect(panel.locator("tbody tr").first).to_contain_text("64 ≤ n ≤ 512")
    tab(panel, "Sweeps")
    expect(panel).to_contain_text("Fastest of 36 configs")
