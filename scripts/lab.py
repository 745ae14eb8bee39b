"""Drives a real JupyterLab in Chromium, for the browser tests, a benchmark and the screenshots."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PATIENCE_MS = 60_000
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"renameUntitledFileOnSave": False},
    "apputils-extension/notification": {"fetchNews": "false"},
}


def chromium() -> str | None:
    names = (os.environ.get("WORKBENCH_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


@contextmanager
def _server(home: Path, device: str) -> Iterator[str]:
    """Run `workbench lab` with all of its files under `home`, and give its address."""
    for name, values in _SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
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
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        f"--LabApp.user_settings_dir={home / 'settings'}",
        f"--LabApp.workspaces_dir={home / 'workspaces'}",
    ]
    env = {**os.environ, "WORKBENCH_DEVICE": device, "JUPYTER_DATA_DIR": str(home / "data")}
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
            raise RuntimeError((home / "log").read_text())
        yield url
    finally:
        server.terminate()
        server.wait(30)


class Lab:
    """A page with a notebook open. `strays` are its requests to any other host, all refused."""

    def __init__(self, page: Any, url: str, folder: Path) -> None:
        self.page, self.url, self.folder = page, url, folder
        self.strays: list[str] = []
        self.errors: list[str] = []
        page.route(lambda address: not address.startswith((url, "file:")), self._refuse)
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.goto(f"{url}/?token=test")
        self.wait_for_kernel()
        self.command("application:toggle-left-area")

    def _refuse(self, route: Any) -> None:
        self.strays.append(route.request.url)
        route.abort()

    def wait_for_kernel(self) -> None:
        self.page.wait_for_function(f"{_KERNEL}?.status === 'idle'")

    def command(self, name: str, **args: object) -> None:
        self._await("jupyterapp.commands.execute(...given).then(() => null)", [name, args])

    def _await(self, promise: str, given: object) -> Any:
        """Playwright itself would wait for ever, as for a dialog or a kernel that hangs."""
        late = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE_MS}, 'No answer.'))"
        return self.page.evaluate(f"given => Promise.race([{promise}, {late}])", given)

    @property
    def notebook(self) -> Any:
        name = self.page.evaluate("jupyterapp.shell.currentWidget.id")
        return self.page.locator(f'[id="{name}"]')

    @property
    def file(self) -> Path:
        return self.folder / str(self.page.evaluate("jupyterapp.shell.currentWidget.context.path"))

    def new_notebook(self, kernel: str = "python3") -> None:
        self._go_to("notebook:create-new", kernelName=kernel)
        self.wait_for_kernel()

    def open(self, name: str) -> None:
        """Go to a saved notebook, without starting a kernel for it."""
        self._go_to("docmanager:open", path=name, kernelPreference={"shouldStart": False})

    def _go_to(self, command: str, **args: object) -> None:
        """Open a notebook, and wait until it has the focus, which commands follow."""
        name = self._await("jupyterapp.commands.execute(...given).then(w => w.id)", [command, args])
        self.page.wait_for_function("id => jupyterapp.shell.currentWidget?.id === id", arg=name)

    def clear(self) -> None:
        """Remove every cell. The kernel keeps its variables."""
        self.command("notebook:select-all")
        self.command("notebook:delete-cell")

    def add(self, code: str) -> Any:
        """Add a cell, make it the active one, and return it."""
        place = self.page.evaluate(
            """source => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.model.sharedModel.addCell({cell_type: "code", source});
                return (notebook.activeCellIndex = notebook.widgets.length - 1);
            }""",
            code,
        )
        return self.notebook.locator(".jp-Cell").nth(place)

    def run(self, code: str) -> Any:
        cell = self.add(code)
        self.command("notebook:run-cell")
        return cell

    def panel(self, code: str) -> Any:
        """Run a cell, and return the live panel that it ends with."""
        cell = self.run(code)
        cell.locator(".wb-live, [data-mime-type$=stderr]").first.wait_for()
        if not cell.locator(".wb-live").count():
            raise RuntimeError(cell.inner_text())
        return cell.locator(".wb-live")

    def python(self, expression: str) -> str:
        """Return the repr of an expression's value in the notebook's kernel."""
        request = {"code": "", "silent": True, "user_expressions": {"value": expression}}
        answer = self._await(f"{_KERNEL}.requestExecute(given).done.then(r => r.content)", request)
        reply = answer["user_expressions"]["value"]
        return str(reply["data"]["text/plain"] if reply["status"] == "ok" else reply["evalue"])

    def settle(self) -> None:
        """Wait until every panel's events have been answered."""
        self.page.wait_for_function("!document.querySelector('.wb-live[aria-busy=true]')")

    def theme(self, name: str) -> None:
        self.command("apputils:change-theme", theme=f"JupyterLab {name.title()}")
        self.page.wait_for_function(
            f"document.body.dataset.jpThemeName === 'JupyterLab {name.title()}'"
            " && !document.querySelector('#jupyterlab-splash')"
        )


@contextmanager
def opened(home: Path, device: str = "cpu", **window: Any) -> Iterator[Lab]:
    """Start JupyterLab, which opens on the tour. `window` has Playwright's page options."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with _server(home, device) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=_FLAGS)
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 1800}, **window})
        page.set_default_timeout(PATIENCE_MS)
        yield Lab(page, url, home / "notebooks")
        browser.close()
