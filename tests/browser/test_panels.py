"""`workbench lab` in Chromium: the tour runs, and its buttons act on the user's arrays."""

import os
import socket
import subprocess
import sys
import time
import urllib.request

import pytest
from sources import ROOT

pytestmark = [pytest.mark.browser, pytest.mark.cpu]


@pytest.fixture(scope="module")
def lab_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("lab")
    settings = home / "settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "workbench", "lab", "--dir", str(home / "notebooks")]
    command += [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.token=test",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        f"--LabApp.user_settings_dir={home / 'settings'}",
        f"--LabApp.workspaces_dir={home / 'workspaces'}",
    ]
    env = {**os.environ, "WORKBENCH_DEVICE": "cpu", "JUPYTER_DATA_DIR": str(home / "data")}
    url = f"http://127.0.0.1:{port}"
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log)
    try:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(300):
            try:
                direct.open(f"{url}/api", timeout=5).close()
                break
            except OSError:
                time.sleep(0.2)
        else:
            pytest.fail((home / "log").read_text())
        yield f"{url}/?token=test"
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="module")
def page(lab_url, chromium_path):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(viewport={"width": 1280, "height": 1500})
        page.goto(lab_url)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'",
            timeout=90_000,
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".wb-title", has_text="Registry")).to_be_visible()
        yield page
        browser.close()


def python(page, expression):
    return page.evaluate(
        """async expression => {
            const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
            const request = {code: "", silent: true, user_expressions: {value: expression}};
            const reply = await kernel.requestExecute(request).done;
            return reply.content.user_expressions.value.data["text/plain"];
        }""",
        expression,
    )


def test_editing_and_replaying_change_the_array(page):
    from playwright.sync_api import expect

    launch, sweep, graph = (page.locator(".wb-live").nth(index) for index in range(3))
    expect(page.locator(".wb-fallback").first).to_be_hidden()
    launch.get_by_label("a", exact=True).fill("5")
    launch.get_by_label("a", exact=True).press("Enter")
    expect(launch.locator("td", has_text="5.0")).to_be_visible()
    # The sweep and the graph keep the value that `a` had when they were made.
    for panel, total in ((launch, 5), (sweep, 5 + 2), (graph, 7 + 3 * 2)):
        panel.get_by_role("button", name="Replay").click()
        expect(panel).to_contain_text("Replay 1")
        assert python(page, "int(y[1])") == str(total)
    expect(sweep.locator(".wb-figure svg")).to_have_count(1)
    expect(sweep.locator("table").first.locator("tbody tr")).to_have_count(7)
