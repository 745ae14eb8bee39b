"""A profile's panel in JupyterLab."""

import pytest
from browser.steps import button, tab, verdict

pytestmark = [pytest.mark.browser, pytest.mark.cpu]


def test_a_line_is_followed_to_its_sass_and_back(lab, expect):
    panel = lab.panel("wb.library['sgemm'].recorded_profile()")
    tab(panel, "Source")
    source, sass = (
        panel.get_by_role("table", name=name, exact=True) for name in ("source", "SASS")
    )
    sass.locator("tr", has_text="STG").first.click()
    expect(source.locator(".wb-picked")).to_contain_text("C[")
    expect(source.locator(".wb-picked")).to_be_in_viewport()
    source.locator("tr", has_text="__syncthreads").first.click()
    expect(sass.locator(".wb-picked", has_text="BAR.SYNC").first).to_be_in_viewport()


def test_profile_answers_in_a_launchs_panel(lab, expect):
    panel = lab.panel("wb.library['transpose_naive'].record()")
    button(panel, "Profile").click()
    expect(verdict(panel)).to_contain_text("Not measured: line 7 writes 32 sectors per request")
