"""A benchmark's panel."""

import numpy as np
import pytest

import workbench as wb


@pytest.fixture
def result(xp):
    add = wb.kernel(
        "__global__ void add(const float* x, float* y) { y[blockIdx.x] = 2 * x[blockIdx.x]; }"
    )

    def mine(x):
        add[x.size](x, out := xp.empty_like(x), block_dim=1)
        return out

    return wb.bench(
        {"mine": mine, "<b>off</b>": lambda x: x * 3},
        lambda m, n: xp.asarray(np.random.default_rng(n).random((m, n), "f4")),
        {"m": [1, 2], "n": [8, 64, 512]},
        reference=lambda x: x + x,
        bytes=lambda m, n: 8 * m * n,
    )


def test_the_chart_follows_the_controls_and_the_picked_row(use, result):
    user = use(result)
    assert (user.verdict, user.errors) == ("mine is fastest at every point.", "")
    assert "<b>off</b> is wrong at m = 1, n = 8 and 5 more points" in user.text
    assert "Bandwidth at m = 1" in user.text
    user.press("Time")
    user.press("Next page")
    user.pick(6)
    assert "Time at m = 2" in user.text


def test_a_picked_point_leads_to_its_timeline_and_its_profile(use, result, device):
    user = use(result)
    user.pick(0)
    user.press("Timeline")
    assert (user.errors, "mine at m = 1, n = 8" in user.text, "add" in user.text) == (
        "",
        True,
        True,
    )
    user.press("‹ Benchmark")
    assert user.enabled("Profile") != device.emulated


def test_a_loaded_one_has_nothing_to_run_and_is_exported(use, result, tmp_path):
    wb.save(result, tmp_path / "b.wbb")
    user = use(wb.load(tmp_path / "b.wbb"))
    user.pick(0)
    assert "cannot be run again" in user.text
    wb.save(result, tmp_path / "b.html")
    assert (tmp_path / "b.html").read_text().count("<b>off</b>") == 0
