"""`workbench lab` opens the tour. It runs, survives a reload, and can be read with no kernel."""

import subprocess
import sys

import pytest
from browser.steps import button

pytestmark = [pytest.mark.browser, pytest.mark.cpu]

PANELS = 7


def test_the_tour_from_first_run_to_export(jupyter, expect):
    lab, page = jupyter, jupyter.page
    lab.command("notebook:run-all-cells")
    live, static = page.locator(".wb-live:visible"), page.locator(".wb-static:visible")
    expect(live).to_have_count(PANELS)
    launch, sweep, graph = (live.nth(index) for index in (1, 2, 4))
    launch.get_by_label("a", exact=True).fill("5")
    button(sweep, "Open").click()
    # The sweep and the graph keep the value that `a` had when they were made.
    for panel, total in ((launch, 5), (sweep, 5 + 2), (graph, 7 + 3 * 2)):
        button(panel, "Replay").click()
        expect(panel).to_contain_text("Replay 1")
        assert lab.python("int(y[1])") == str(total)
    sweep.get_by_role("tab", name="Progress").click()
    expect(page.locator(".wb-static", has_text="Search progress")).to_have_count(1)
    lab.command("docmanager:save")

    page.reload()
    lab.wait_for_kernel()
    expect(live).to_have_count(PANELS)
    expect(static).to_have_count(0)
    expect(sweep).to_contain_text("Search progress")
    button(launch, "Replay").click()
    expect(launch).to_contain_text("Replay 2")
    assert lab.python("int(y[1])") == str(13 + 5)

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(static).to_have_count(PANELS)
    expect(live).to_have_count(0)

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.reload()
    expect(static).to_have_count(PANELS)
    expect(static.nth(2).locator("figure svg").first).to_be_visible()
    expect(static.nth(2).locator("table[aria-label=trials] tbody tr")).to_have_count(7)
    expect(page.get_by_text("Error displaying widget").filter(visible=True)).to_have_count(0)
    assert lab.strays == []

    # Anybody else's copy is not trusted.
    tour = lab.folder / "00-tour.ipynb"
    (lab.folder / "shared.ipynb").write_text(tour.read_text().replace("A tour", "My tour"))
    lab.open("shared.ipynb")
    images = lab.notebook.locator(".wb-static").nth(2).locator("img:visible")
    expect(images).to_have_count(3)
    assert images.first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 500

    subprocess.run(
        [sys.executable, "-m", "nbconvert", "--to=html", tour], check=True, capture_output=True
    )
    page.goto(tour.with_suffix(".html").as_uri())
    expect(static).to_have_count(PANELS)
    expect(static.nth(1)).to_contain_text("Replay 1")
    assert static.nth(1).locator("figure svg").first.bounding_box()["width"] > 250
