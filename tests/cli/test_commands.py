import json

import pytest

from workbench.cli import lab, main
from workbench.devices import selection
from workbench.devices.cuda import probe
from workbench.errors import FileAccessError


def test_lab_copies_what_is_missing_and_never_overwrites(tmp_path, capsys):
    folder = tmp_path / "mes carnets" / "gpu"
    tour = folder / lab.TOUR
    lab.copy_notebooks(folder)
    original = tour.read_bytes()
    assert not any(cell.get("outputs") for cell in json.loads(original)["cells"])
    assert (folder / "solutions" / "01-threads.md").exists()
    tour.write_text("my edits")
    lab.copy_notebooks(folder)
    assert (tour.read_text(), "Kept your" in capsys.readouterr().out) == ("my edits", True)
    tour.unlink()
    lab.copy_notebooks(folder)
    assert tour.read_bytes() == original
    with pytest.raises(FileAccessError, match="--dir"):
        lab.copy_notebooks(tour)


def test_doctor_runs_a_kernel_on_each_device(device, capsys):
    main(["doctor"])
    assert f"{device.name}: ok. {device.description}" in capsys.readouterr().out


@pytest.mark.cpu
@pytest.mark.parametrize(("facts", "code"), [({}, 0), ({"version": 12020, "gpus": 1}, 1)])
def test_doctor_fails_only_for_a_device_that_should_work(monkeypatch, capsys, facts, code):
    monkeypatch.setattr(probe, "driver", lambda: probe.Driver(**facts))
    monkeypatch.setattr(selection, "_opened", {})
    monkeypatch.setattr(selection, "default", None)
    monkeypatch.delenv("WORKBENCH_DEVICE", raising=False)
    assert main(["doctor"]) == code
    assert ("Update it" if code else "which is fine") in capsys.readouterr().out
