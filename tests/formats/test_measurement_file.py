"""`wb.load` of recorded measurements."""

import gzip

import pandas as pd
import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors

COURSE = SAMPLES.parents[1] / "notebooks" / "course" / "measurements"


def test_every_measurement_opens_and_names_its_gpu():
    found = [wb.load(path) for path in COURSE.glob("*.json")]
    assert {type(each) for each in found} == {wb.Sweep, pd.DataFrame}
    for each in found:
        assert "NVIDIA" in (each.device_name if type(each) is wb.Sweep else each.attrs["device"])


def test_the_samples_open_whole(load):
    data = (SAMPLES / "measurement-v1-table.json").read_bytes()
    for frame in (load(data), load(gzip.compress(data)), load(data.decode().encode("utf-16"))):
        assert (frame.shape, frame.loc[1, 2]) == ((6, 3), 521.549863218105)
        assert (frame.index.name, frame.attrs["date"]) == ("num_stages", "2026-12-25")
    sweep = wb.load(SAMPLES / "measurement-v1-sweep.json")
    assert (sweep.best.finalist, sweep.ended_early) == (True, False)
    with pytest.raises(errors.FormatError, match="version 99.*Update Kernel Workbench"):
        load(data.replace(b'"version": 1', b'"version": 99'))


def test_an_option_of_tables_makes_a_sweep_of_one():
    path = COURSE / "hot_and_cold.json"
    sweep, frame = wb.load(path, time="cold, µs"), wb.load(path)
    assert sweep.best.time == pytest.approx(frame["cold, µs"].min() * 1e-6)
    assert sweep.device_name == frame.attrs["device"]
