"""One JupyterLab and one Chromium for all of these tests. Each starts on an empty notebook."""

import pytest
from lab import opened
from sources import SAXPY

START = f"""
import numpy as np
import workbench as wb
%load_ext workbench
wb.registry.clear()
saxpy = wb.kernel({SAXPY!r}, flops=2000, bytes=12000)
x, y = np.arange(1000, dtype="f4"), np.zeros(1000, "f4")
cmd = wb.launch(saxpy, 1000, [2.0, x, y, 1000], record_cmd=True)
"""


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    with opened(
        tmp_path_factory.mktemp("lab"), permissions=["clipboard-read", "clipboard-write"]
    ) as lab:
        yield lab


@pytest.fixture(scope="module")
def notebook(jupyter):
    jupyter.new_notebook()
    return jupyter


@pytest.fixture
def lab(notebook):
    notebook.clear()
    notebook.run("%reset -f\n" + START)
    notebook.errors.clear()
    yield notebook
    # The script is loaded from a blob.
    assert ([each for each in notebook.errors if "blob:" in each], notebook.strays) == ([], [])


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect
