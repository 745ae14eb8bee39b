import numpy as np
import pytest
from sources import ROOT, factor

import workbench as wb

SCALED = """
__global__ void scaled(const float* x, float* y, int n) {
    static_assert(UNROLL != 3, "three is refused");
    for (int k = 0; k < UNROLL; ++k) {
        int i = (blockIdx.x * blockDim.x + threadIdx.x) * UNROLL + k;
        while (UNROLL == 7 && ((volatile const float*)x)[0] == 0) {}
        if (i < n) y[i] += (UNROLL == 5 ? 3 : 2) * x[i];
    }
}
"""


@pytest.fixture
def scaled(xp):
    kernel = wb.kernel(
        SCALED, flops=lambda m: 2 * m["n"], bytes=lambda m: 12 * m["n"] / m["UNROLL"]
    )
    x, y = xp.arange(4096, dtype=np.float32), xp.zeros(4096, np.float32)
    dim, config = (lambda m: -(-m["n"] // m["UNROLL"])), wb.Config({"UNROLL": 2})
    return wb.launch(kernel, dim, [x, y, 4096], config=config, record_cmd=True)


def row_of(user, **settings):
    trials = user.panel.tables["trials"]
    return int(trials.index[(trials[list(settings)] == list(settings.values())).all(axis=1)][0])


@pytest.mark.serial
def test_the_loop_from_verdict_to_replay(use, scaled, device):
    sweep = wb.tune(scaled, wb.Space(UNROLL=[1, 2, 3, 5], num_warps=[2, 4]), progress=False)
    user = use(sweep)
    assert user.text.index("Fastest of 8 configs") < user.text.index("Ranking")
    assert "Failed: 2 compile_error, 2 wrong" in user.text

    user.pick(row_of(user, UNROLL=1, num_warps=4), within="rect")
    assert user.dom.select_one(".wb-paste code").text == "wb.Config({'UNROLL': 1}, num_warps=4)"
    assert ("32 blocks of 128 threads" in user.text, len(user.rows("packet"))) == (True, 3)
    user.type("restore inputs first", "true")
    user.press("Replay")
    user.pick(row_of(user, UNROLL=2, num_warps=4), second=True)
    assert user.rows("differences")[0] == ["UNROLL", "1", "2"]
    assert "num_warps" not in user.panel.tables["differences"]["what"].tolist()
    user.press("Replay")
    assert (factor(scaled), scaled.config) == (2, wb.Config({"UNROLL": 2}))
    assert user.panel.tables["replays"]["edited"][0].startswith("UNROLL: 1 → 2")
    user.press("Apply to the launch")
    assert scaled.config == wb.Config({"UNROLL": 2}, num_warps=4)

    for unroll, reason in ((3, "three is refused"), (5, "'y'")):
        user.pick(row_of(user, UNROLL=unroll, num_warps=2))
        assert (reason in user.errors, "Replay" in user.text and user.enabled("Replay")) == (
            True,
            False,
        )

    for tab in ("Heat map", "Effects", "Resources", "Progress", "Samples", "Roofline"):
        user.press(tab)
        assert user.dom.select_one(".wb-stage [data-pick]"), user.text
        stage = user.dom.select_one(".wb-stage")
        assert (
            all("emulated" in each.get_text() for each in stage.select("figure")) == device.emulated
        )
    assert ("measured peaks" in user.text) != device.emulated


def test_a_gpus_recorded_trial_opens_its_bounds_and_occupancy(use):
    user = use(wb.load(ROOT / "scripts" / "sgemm-h100.jsonl.gz"))
    user.pick(0)
    assert "It has 16 × 16 blocks of 16 × 16 threads." in user.text
    assert "Occupancy is 25% on sm_90, limited by registers." in user.text


def test_a_loaded_sweep_cannot_be_replayed_or_tuned(use, cmd, tmp_path):
    wb.tune(cmd, wb.Space(num_warps=[1, 2]), save=tmp_path / "s.jsonl", progress=False)
    user = use(wb.load(tmp_path / "s.jsonl"))
    user.pick(1)
    assert ("Replay" in user.text, "no kernel or arrays" in user.text) == (False, True)
    assert (bool(user.dom.select("[data-cells]")), "Tune" in user.text) == (True, False)


@pytest.fixture
def recorded():
    def trial(a, b):
        if (a, b) == (4, 3):
            return wb.Trial(wb.Config({"A": a, "B": b, "C": "x"}), "crashed", "It fell over.")
        return wb.Trial(
            wb.Config({"A": a, "B": b, "C": "xy"[a % 2]}), "ok", samples=(1e-3 * (a + b / 10),) * 3
        )

    trials = tuple(trial(a, b) for a in range(1, 7) for b in range(4))
    return wb.Sweep(trials, "k", "A GPU", False, "events", "expected", ("The GPU was busy.",))


def test_the_table_sorts_filters_and_pages_and_the_plots_follow(use, recorded):
    user = use(recorded)
    assert user.dom.select_one("[role=note]").get_text() == "The GPU was busy."
    user.press("Last page")
    assert user.rows("trials")[-1][-1] == "crashed It fell over."
    user.press("Sort by time")
    user.press("Sort by time")
    assert user.rows("trials")[0][:3] == ["23", "6", "3"]
    user.type("Filter trials", "time > 4.05ms C=x")
    assert user.panel.tables["trials"][["A", "B"]].to_numpy().tolist()[-2:] == [[4, 2], [4, 1]]
    assert "1–6 of 6, filtered from 24" in user.text
    # The picked best stays in view.
    assert len(user.dom.select("rect[data-pick]")) == 6 + 1
    user.type("Filter trials", "fell")
    assert len(user.rows("trials")) == 1
    user.type("Filter trials", "A=99")
    for tab in ("Heat map", "Effects", "Resources", "Progress", "Samples"):
        user.press(tab)
        assert ("No row passes" in user.text, user.errors) == (True, "")


def test_a_point_turns_the_table_to_its_row_and_axes_can_be_chosen(use, recorded):
    user = use(recorded)
    user.press("Heat map")
    assert (
        user.control("x axis").select_one("[selected]").text,
        len(user.dom.select("rect[data-pick]")),
    ) == ("A", 24)
    user.type("x axis", "B")
    assert user.control("y axis").select_one("[selected]").text == "A"
    user.pick(23, within="rect")
    assert (user.dom.select_one("tr.wb-picked")["data-pick"], user.errors) == (
        "23",
        "It fell over.",
    )
    assert wb.plot(user.panel, "heatmap").axes[0].get_ylabel() == "A"


def test_tune_runs_what_is_typed_and_leaves_the_launch_alone(use, scaled):
    user = use(scaled)
    assert user.control("values to try")["value"] == "UNROLL = 1, 2, 4; num_warps = 2, 4, 8"
    for text, message in (
        ("UNROL = 1, 2", "Did you mean 'UNROLL'"),
        ("UNROLL = open('x')", "Cannot read"),
    ):
        user.type("values to try", text)
        user.press("Tune")
        assert (message in user.errors, user.panel.sweep) == (True, None)
    user.type("values to try", "UNROLL = 1, 3")
    user.press("Tune")
    assert [t.status for t in user.panel.sweep.trials] == ["ok", "compile_error"]
    assert ("Fastest of 2 configs: UNROLL=1" in user.text, factor(scaled)) == (True, 0)
    user.press("Apply to the launch")
    assert scaled.config.kwargs["UNROLL"] == 1


def test_tune_keeps_the_options_and_the_filter_of_the_first_sweep(use, scaled):
    space = wb.Space(UNROLL=[1, 2], where=lambda p: p["UNROLL"] != 4)
    first = use(scaled, space, expected={"y": 3 * scaled.args["x"]})
    first.press("Tune")
    user = use(first.panel.sweep)
    user.type("values to try", "UNROLL = 1, 4, 5")
    user.press("Tune")
    assert [t.status for t in user.panel.sweep.trials] == ["wrong", "ok"]
    with pytest.raises(wb.errors.ArgumentTypeError, match="Did you mean 'expected'"):
        wb.show(scaled, expect={})


@pytest.mark.serial
def test_results_are_live_and_stop_ends_an_endless_trial(use, scaled):
    user = use(scaled, wb.Space(UNROLL=[1, 2, 7, 4]), timeout=600)
    user.press("Tune", wait=False)
    user.until("2 of 4 configs, about")
    assert (
        "So far: Fastest of 2" in user.text,
        len(user.rows("trials")),
        user.enabled("Tune"),
    ) == (True, 2, False)
    user.press("Stop")
    assert (len(user.panel.sweep.trials), "Interrupted after 2 of 4" in user.text) == (2, True)
    user.press("Replay")
    assert factor(scaled) == 2


def test_a_sweep_with_nothing_right_or_nothing_at_all(use, recorded):
    for trials in ((), recorded.trials[15:16]):
        user = use(wb.Sweep(trials, "k", "A GPU", False, "events", "expected"))
        for tab in ("Ranking", "Heat map", "Effects", "Resources", "Progress", "Samples"):
            user.press(tab)
            said = "gave a right answer" if trials else "There are no trials"
            assert (said in user.text, "Error" in user.text) == (True, False)


def test_tune_says_when_a_replay_may_have_outdated_the_expected_outputs(use, cmd):
    user = use(cmd, wb.Space(num_warps=[1, 2]), expected={"y": 2 * cmd.args["x"]})
    user.press("Replay")
    user.press("Tune")
    assert (user.panel.sweep.best, "it no longer matches" in user.text) == (None, True)
