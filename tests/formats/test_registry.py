"""A new result type or importer is one module, with no edit to `wb.save`, `wb.load` or the CLI."""

import gzip
import importlib
import json
import sys
import textwrap

import pytest

import workbench as wb
from workbench import errors, formats
from workbench.cli import main
from workbench.formats import registry

TOY_FORMAT = """
    import json
    from dataclasses import dataclass

    from workbench.formats import registry
    from workbench.formats.versions import VersionedFormat
    from workbench.model.launch.config import Config
    from workbench.model.results.sweep import Sweep, Trial

    FORMAT = VersionedFormat("kernel-workbench-toy", "a toy", current=2, oldest=2)

    @dataclass
    class Toy:
        spins: int

    @registry.json_readers.register("toys")
    def read(document, name, options):
        if not FORMAT.matches(document):
            return None
        FORMAT.require_readable(document, name)
        options.allow(name, "a toy")
        return Toy(document["spins"])

    def write(toy, file):
        file.write(json.dumps(FORMAT.header() | {"spins": toy.spins}).encode())

    registry.register_writer(
        registry.Writer(registry.NATIVE, "a toy", Toy, write, also_suits=(".toy",))
    )

    @registry.table_readers.register("lap tables")
    def read_laps(table, options):
        if "lap_ms" not in table.columns:
            return None
        trial = Trial(Config(), "ok", reported_time=1.0)
        return Sweep((trial,), "laps", "track", False, "a stopwatch", "unknown")
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Put a module among the formats, and return its result type once it has been found."""
    monkeypatch.setattr(registry, "_writers", registry.writers())
    for readers in (registry.json_readers, registry.table_readers):
        monkeypatch.setattr(readers, "entries", list(readers.entries))
    (tmp_path / "toy.py").write_text(textwrap.dedent(TOY_FORMAT))
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    importlib.invalidate_caches()
    registry._import_formats.cache_clear()
    registry.writers()
    yield formats.toy.Toy
    del sys.modules["workbench.formats.toy"], formats.toy


@pytest.mark.parametrize("name", ["a.toy", "a.toy.gz"])
def test_a_new_type_is_saved_loaded_and_shown(toy, name, capsys):
    wb.save(toy(3), name)
    assert wb.load(name) == toy(3)
    assert (main(["show", name]), capsys.readouterr().out) == (0, "Toy(spins=3)\n")
    assert main(["convert", name, "-o", "b.toy.gz"]) == 0
    with gzip.open("b.toy.gz") as file:
        assert json.load(file) == {"format": "kernel-workbench-toy", "version": 2, "spins": 3}


def test_a_new_type_gets_the_checks_and_errors_of_the_others(toy, tmp_path):
    wb.save(toy(3), "a.toy")
    (tmp_path / "old.toy").write_text('{"format": "kernel-workbench-toy", "version": 1}')
    (tmp_path / "other").write_text("{}")
    for call, message in (
        (lambda: wb.save(toy(3), "a.csv"), r"promises a \.csv file.*End the name in \.toy"),
        (lambda: wb.save(toy(3), "a", "csv"), "A Toy is saved only as a toy"),
        (lambda: wb.save(3, "a"), "a Toy"),
        (lambda: wb.load("a.toy", unit="ms"), "no use for unit="),
        (lambda: wb.load("old.toy"), "a toy of format version 1"),
        (lambda: wb.load("other"), "toys"),
    ):
        with pytest.raises(errors.WorkbenchError, match=message):
            call()


def test_a_new_importer_is_tried_before_the_general_rules_for_tables(toy, tmp_path):
    (tmp_path / "laps.csv").write_text("B,lap_ms\n1,2\n")
    assert wb.load("laps.csv").kernel_name == "laps"
