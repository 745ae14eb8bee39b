"""One JupyterLab and one Chromium for all of these tests. Each starts on an empty notebook."""

import pytest
from browser.steps import START
from lab import opened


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
