"""A saved notebook has each panel as the user last saw it."""

import json
from contextlib import suppress

import pytest
from browser.steps import enter, replay

pytestmark = [pytest.mark.browser, pytest.mark.cpu]

# As on a slow network, the page hears of each save a second after the server has made it.
SLOW_SAVES = """() => {
    const {contents} = jupyterapp.serviceManager, save = contents.save.bind(contents);
    contents.save = (...args) => save(...args).then(
        answer => new Promise(done => setTimeout(done, 1000, answer)));
    window.saves = [];
    jupyterapp.shell.currentWidget.context.saveState.connect((_, state) => saves.push(state));
}"""


def saved(lab):
    """Jupyter writes the file in place, and a panel may have begun a second save."""
    for _ in range(100):
        with suppress(json.JSONDecodeError, UnicodeDecodeError):
            return json.loads(lab.file.read_text("utf-8"))
        lab.page.wait_for_timeout(100)
    pytest.fail("The saved notebook is incomplete.")


def saved_html(lab):
    data = [output.get("data", {}) for cell in saved(lab)["cells"] for output in cell["outputs"]]
    return "".join("".join(each.get("text/html", "")) for each in data)


def test_a_save_has_the_last_edit_and_replay_also_after_a_reload(lab):
    panel = lab.panel("cmd")
    for number, value in enumerate(["123.5", "456.5"], start=1):
        enter(panel, "a", value)
        replay(panel, number)
        lab.settle()
        lab.command("docmanager:save")
        assert (value in saved_html(lab), f"Replay {number} " in saved_html(lab)) == (True, True)
        lab.page.reload()
        lab.wait_for_kernel()
        panel = lab.notebook.locator(".wb-live")

    # This save comes before Python has seen the value.
    panel.get_by_label("a", exact=True).fill("321.5")
    lab.page.keyboard.press("Control+s")
    for _ in range(100):
        if "321.5" in saved_html(lab):
            return
        lab.page.wait_for_timeout(100)
    pytest.fail("The typed value was not saved.")


def test_a_live_panel_hides_no_other_notebooks_saved_panel(lab, expect):
    lab.panel("cmd")
    lab.command("docmanager:save")
    first = lab.file
    (lab.folder / "twin.ipynb").write_text(json.dumps(saved(lab)))
    lab.open("twin.ipynb")
    try:
        expect(lab.notebook.locator(".wb-static")).to_be_visible()
    finally:
        lab.open(first.name)


def test_a_save_while_typing_is_made_again_once_it_has_ended(lab):
    """Jupyter takes two saves that overlap for another program's change, and offers to revert."""
    panel = lab.panel("cmd")
    lab.page.evaluate(SLOW_SAVES)
    panel.get_by_label("a", exact=True).fill("789.5")
    lab.page.keyboard.press("Control+s", delay=300)
    lab.page.wait_for_function("saves.length === 4 || document.querySelector('.jp-Dialog')")
    assert lab.page.locator(".jp-Dialog").all_inner_texts() == []
    assert lab.page.evaluate("saves") == ["started", "completed"] * 2
    assert "789.5" in saved_html(lab)
