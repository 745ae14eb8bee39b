"""The main flow in Notebook 7, and with the packages and the dropped messages of Colab."""

import json
import subprocess
import sys

import pytest
from browser.steps import START, button, enter, replay, verdict
from sources import ROOT

pytestmark = [pytest.mark.browser, pytest.mark.cpu]

# From googlecolab/backend-info, with what these need that newer versions do not.
COLAB = (
    "ipython==7.34.0 ipykernel==6.17.1 ipywidgets==7.7.1 traitlets==5.7.1 "
    "backcall decorator ipython-genutils nest-asyncio pickleshare"
)
DROP_OTHER_THREADS = """
import ipywidgets, threading
dropped, send, main = [], ipywidgets.Widget._send, threading.get_ident()
ipywidgets.Widget._send = lambda *args, **more: (
    send(*args, **more) if threading.get_ident() == main else dropped.append(args)
)
"""


def main_flow(lab, expect):
    lab.run(START)
    panel = lab.panel("wb.show(cmd, wb.Space(num_warps=[1, 2]))")
    expect(lab.notebook.locator(".wb-static")).to_be_hidden()
    enter(panel, "a", "5")
    replay(panel, 1)
    assert lab.python("float(y[1])") == "5.0"
    button(panel, "Check").click()
    expect(verdict(panel)).to_contain_text("No errors found")
    button(panel, "Tune").click()
    expect(panel.locator("progress")).to_be_visible()
    expect(button(panel, "Apply to cmd")).to_be_visible()
    expect(lab.notebook.locator(".wb-static")).to_contain_text("Fastest of 2 configs")
    assert [each for each in lab.errors if "blob:" in each] == []


def test_notebook_7(jupyter, expect):
    pytest.importorskip("notebook")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    empty = {"cells": [], "metadata": kernel, "nbformat": 4, "nbformat_minor": 5}
    (jupyter.folder / "seven.ipynb").write_text(json.dumps(empty))
    jupyter.page.goto(f"{jupyter.url}/notebooks/seven.ipynb")
    jupyter.wait_for_kernel()
    assert jupyter.page.evaluate("jupyterapp.name") == "Jupyter Notebook"
    main_flow(jupyter, expect)


@pytest.mark.install("colab")
def test_colabs_packages_with_no_message_from_another_thread(jupyter, expect, tmp_path):
    install = ["-m", "pip", "install", "--quiet", "--no-deps", f"--target={tmp_path}"]
    subprocess.run([sys.executable, *install, *COLAB.split()], check=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    path = f"{tmp_path}:{ROOT}"
    spec = {
        "argv": command,
        "display_name": "Colab",
        "language": "python",
        "env": {"PYTHONPATH": path},
    }
    (folder := jupyter.folder.parent / "data" / "kernels" / "colab").mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec))
    jupyter.page.goto(f"{jupyter.url}/lab")
    jupyter.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
    jupyter.new_notebook("colab")
    jupyter.run(DROP_OTHER_THREADS)
    assert jupyter.python("ipywidgets.__version__") == "'7.7.1'"
    main_flow(jupyter, expect)
    assert jupyter.python("dropped") == "[]"
