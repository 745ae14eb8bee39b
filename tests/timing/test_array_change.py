"""The picture of a replay's change loses no changed element, whatever the array."""

import numpy as np
import pytest

from workbench.devices.arrays import describe
from workbench.model.launch.types import bfloat16_dtype
from workbench.timing import array_change as module
from workbench.timing.array_change import array_change
from workbench.views.charts import svg
from workbench.views.charts.array_change import change_charts
from workbench.views.charts.figure import figure_of


def change_of(device, before, after, first=0, view=lambda array: array):
    def buffer(values):
        on_device = device.xp.asarray(values.view("u1")).view(values.dtype)
        return describe(view(on_device), "An array").spanned()

    return array_change(device, buffer(after), buffer(before), first)


@pytest.mark.parametrize(
    ("shape", "drawn"),
    [
        ((1,), (1,)),
        ((100_003,), (100_003,)),
        ((1, 700), (700,)),
        ((999, 1001), (999, 1001)),
        ((50, 60, 3), (50, 180)),
        ((4, 5, 60), (20, 60)),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "i8", "c8", "bfloat16"])
def test_one_changed_element_is_seen(device, shape, drawn, dtype):
    before = np.ones(shape, bfloat16_dtype() if dtype == "bfloat16" else dtype)
    after = before.copy()
    after.flat[after.size // 3] = -2
    change = change_of(device, before, after)
    assert (change.shape, abs(change.difference).max()) == (drawn, 3)
    assert np.count_nonzero(change.difference) <= 2
    assert all(
        "nan" not in svg.draw(chart).partition("data:")[0] for chart in change_charts("y", change)
    )


@pytest.mark.parametrize("shape", [(6,), (2, 3)])
@pytest.mark.parametrize("value", [np.nan, np.inf, 8e307, 5e-324])
def test_extreme_values_are_drawn(device, shape, value):
    before, after = np.full(shape, -value), np.full(shape, value)
    before.flat[0] = 0
    charts = change_charts("y", change_of(device, before, after))
    flagged = any("NaN" in text for chart in charts for text, _ in chart.legend)
    assert (flagged, bool(figure_of(charts)._repr_png_())) == (not np.isfinite(value), True)


def test_a_view_is_drawn_as_its_user_sees_it(device):
    before = np.zeros((4, 6), "f4")
    after = before + np.arange(6, dtype="f4")
    change = change_of(device, before, after, view=lambda array: array[:, ::2].T)
    assert change.after.tolist() == [[0] * 4, [2] * 4, [4] * 4]


def test_of_a_huge_array_the_part_from_the_first_change_is_drawn(device, monkeypatch):
    monkeypatch.setattr(module, "MAX_ELEMENTS", 100)
    before = np.zeros((40, 10), "f4")
    after = before.copy()
    after[25, 3] = 1
    change = change_of(device, before, after, first=253)
    assert (change.start, change.stop, change.difference[0, 3]) == (25, 35, 1)
    assert "Only rows 25 to 34 are drawn" in change_charts("y", change)[0].caption


def test_structs_have_no_picture(device):
    records = np.zeros(4, [("a", "f4"), ("b", "i4")])
    assert change_of(device, records, records) is None
