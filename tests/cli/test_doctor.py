"""`workbench doctor`."""

import pytest

from workbench.cli import main
from workbench.devices import selection
from workbench.devices.cuda import probe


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
