"""A folder with a few tables, and a function that runs a command in it."""

import pytest

from workbench.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, time in (("a", 2), ("near", 2.05), ("slow", 3), ("fast", 0.5)):
        (tmp_path / f"{name}.csv").write_text(f"TILE,time_ms,GB/s\n8,{time},9\n16,1,4\n")

    def command(text):
        return main(text.split()), *capsys.readouterr()

    return command
