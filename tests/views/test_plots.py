"""What the plots say, and that matplotlib draws the same as the page."""

import itertools
import random

import numpy as np
import pytest
from sources import run_python

import workbench as wb
from workbench.model.launch.threads import Load, Thread, busy_threads, items_in_block, loads
from workbench.presenters.presenter import charts_of
from workbench.views.charts import graph, parameters, svg
from workbench.views.charts.chart import Box, Dot, Line
from workbench.views.charts.sweep import SWEEP_PLOTS
from workbench.views.launch.zoom import Zoom
from workbench.views.sweep_data import SweepData


def sweep_of(time, **values):
    def trial(config):
        seconds = time(config.kwargs)
        if seconds is None:
            return wb.Trial(config, "invalid", "No.")
        return wb.Trial(
            config,
            "ok",
            samples=(seconds, seconds * 1.01, seconds * 0.99),
            registers=32,
            occupancy=0.5,
        )

    return wb.Sweep(tuple(map(trial, wb.Space(**values))), "k", "A GPU", False, "", "")


def marks(obj, kind, of, **axes):
    charts = charts_of(obj, kind, axes.get("x"), axes.get("y"))
    return [mark for chart in charts for mark in chart.marks if isinstance(mark, of)]


def test_every_plot_is_a_figure(cmd):
    with wb.capture() as captured:
        cmd.launch()
    sweep = sweep_of(lambda p: 1e-3 * p["A"] * p["B"], A=[1, 2, 9], B=[1, 2])
    kinds = [(sweep, kind) for kind in SWEEP_PLOTS if kind not in ("roofline", "metrics", "energy")]
    kinds += [(cmd, kind) for kind in ("bounds", "passes", "waves", "packet", "occupancy")]
    kinds += [
        (each, None) for each in (captured, cmd.packet, cmd.bounds, cmd.occupancy, wb.measure(cmd))
    ]
    for subject, kind in kinds:
        figure = wb.plot(subject, kind)
        titles = [chart.title for chart in charts_of(subject, kind)]
        assert [axes.get_title("left") for axes in figure.axes] == titles
        assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_figure_holds_the_sweeps_own_numbers():
    sweep = sweep_of(lambda p: 1e-3 * p["A"], A=[3, 1, 2])
    axes = wb.plot(sweep).axes[0]
    assert sorted(x for dots in axes.collections[1:] for x, _ in dots.get_offsets()) == [
        1e-3,
        2e-3,
        3e-3,
    ]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["A=1", "A=2", "A=3"]


@pytest.mark.parametrize(
    ("kind", "axes", "message"),
    [
        ("heatmap", {}, "needs two parameters"),
        ("roofline", {}, "flops=, bytes="),
        ("rankings", {}, "Did you mean 'ranking'"),
        ("ranking", {"x": "A"}, "for a sweep's heat map"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(kind, axes, message):
    with pytest.raises(ValueError, match=message):
        wb.plot(sweep_of(lambda p: 1.0, A=[1, 2]), kind, **axes)


def test_importance_is_the_share_of_variance_and_ignores_noise():
    chance = random.Random(0)
    sweep = sweep_of(
        lambda p: np.exp(2 * p["A"] + p["B"] + chance.gauss(0, 0.01)),
        A=[0, 1],
        B=[0, 1],
        C=range(20),
    )
    shares = parameters.importances(SweepData(sweep), range(80))
    shares = {name: each.share for name, each in shares.items()}
    assert shares == pytest.approx({"A": 0.8, "B": 0.2, "C": 0}, abs=0.02)


def test_a_heat_map_cell_is_the_best_of_its_trials_or_a_failure():
    sweep = sweep_of(
        lambda p: None if p["A"] == p["B"] == 2 else p["A"] + p["C"], A=[1, 2], B=[1, 2], C=[5, 3]
    )
    trials = SweepData(sweep).trials
    cells = {
        (round(b.x0), round(b.y0)): trials[b.hit.pick]
        for b in marks(sweep, "heatmap", Box, x="A", y="B")
    }
    assert {at: t.time for at, t in cells.items() if t.status == "ok"} == {
        (0, 0): 4,
        (0, 1): 4,
        (1, 0): 5,
    }
    assert cells[1, 1].status == "invalid"


def test_a_large_sweeps_plots_stay_small_and_keep_the_best():
    chance = random.Random(0)
    sweep = sweep_of(
        lambda p: chance.lognormvariate(-7, 1) if p["A"] else None, A=range(150), B=range(100)
    )
    for kind in SWEEP_PLOTS.keys() - {"roofline", "metrics", "energy"}:
        drawn = "".join(svg.draw(chart, live=True) for chart in charts_of(sweep, kind))
        assert (len(drawn) < 450_000, 'data-pick="0"' in drawn or kind == "importance") == (
            True,
            True,
        )
    steps = marks(sweep, "progress", Line)[0].points
    assert steps[-1] == (15_000, sweep.best.time)


@pytest.mark.parametrize("times", [[0.0], [0.0, 1e-6], [1e-9, 1e9], [1.0, 1.0 + 1e-15]])
def test_odd_times_can_be_drawn(times):
    sweep = sweep_of(lambda p: times[p["A"]], A=range(len(times)), B=[1, 2])
    for kind in ("ranking", "effects", "importance", "registers", "progress", "samples"):
        for chart in charts_of(sweep, kind):
            dots = (mark for mark in chart.marks if isinstance(mark, Dot))
            assert all(-1e-9 <= chart.y.share(dot.y) <= 1 + 1e-9 for dot in dots)
            assert "nan" not in svg.draw(chart).replace("dominant", "")


@pytest.mark.parametrize("arch", ["sm_75", "sm_86", "sm_90"])
def test_the_occupancy_curves_agree_with_the_calculator(arch):
    now = {"threads": 192, "registers": 40, "shared_mem": 5000}
    charts = charts_of(wb.occupancy(arch, **now))
    for name, chart in zip(now, charts, strict=True):
        for box in (m for m in chart.marks if isinstance(m, Box) and m.hit is None):
            for value in (box.x0 + 1, box.x1):
                assert wb.occupancy(arch, **now | {name: value}).fraction == box.y1


def test_the_threads_of_any_bounds_take_each_item_once():
    chance = random.Random(0)
    for _ in range(150):
        flat = chance.random() < 0.4
        shape, grid, block = (tuple(chance.randint(1, top) for _ in range(3)) for top in (9, 3, 4))
        bounds = wb.Bounds(shape, grid, (block[0], 1, 1) if flat else block, flat=flat)
        blocks = [index[::-1] for index in itertools.product(*map(range, grid[::-1]))]
        taken = [items_in_block(bounds, index) for index in blocks]
        assert (np.sum(taken), np.max(taken)) == (bounds.size, bounds.passes)
        assert np.size(taken) - np.count_nonzero(taken) == bounds.idle_threads
        zoom = Zoom.of(bounds)
        assert zoom.thread.items > 0
        for number, items in enumerate(taken):
            window, inside = zoom.cell("grid", number), zoom.into("grid", number)
            assert busy_threads(bounds, window) == np.count_nonzero(items)
            threads = [inside.cell("block", rank) for rank in range(len(items))]
            assert [each.items for each in threads if isinstance(each, Thread)] == items
            load = max(loads(bounds, axis, [span])[0] for axis, span in enumerate(window))
            assert load == Load(
                (max(items) == 0) + (min(items) == 0) + (min(items) < bounds.passes)
            )


def test_no_node_of_a_graph_sits_on_another():
    chance = random.Random(0)
    for _ in range(100):
        edges = sorted({tuple(sorted(chance.sample(range(12), 2))) for _ in range(14)})
        places = graph._places(range(12), edges)
        assert len(set(places.values())) == 12
        for before, after in edges:
            (start, lane), (end, _) = places[before], places[after]
            assert start < end
            assert not {(depth, lane) for depth in range(start + 1, end)} & set(places.values())


def test_a_plot_needs_no_widgets_and_no_pyplot():
    code = (
        "import sys, workbench as wb; wb.plot(wb.occupancy('sm_90', 64, 32));"
        "assert not {'matplotlib.pyplot', 'ipywidgets'} & set(sys.modules)"
    )
    assert run_python(code).returncode == 0


def test_importance_sees_alignment_and_not_ties():
    odd = sweep_of(lambda p: 1 + 3 * (p["A"] % 2), A=range(48), B=[0, 1])
    assert parameters.importances(SweepData(odd), range(96))["A"].share > 0.99
    tied = sweep_of(lambda p: 1 + p["A"] / 1000, A=range(6))
    assert parameters.importances(SweepData(tied), range(6))["A"].share == 0


def test_a_float_setting_is_rounded_on_an_axis_but_not_in_code_or_files(tmp_path):
    sweep = sweep_of(lambda p: p["F"], F=[3 * 0.0001, 0.5])
    (chart,) = charts_of(sweep, "effects")
    assert [text for _, text in chart.x.ticks] == ["0.0003", "0.5"]
    for name in ("a.jsonl", "a.csv", "a.t4.json", "a.py"):
        wb.save(sweep, tmp_path / name)
        assert b"0.00030000000000000003" in (tmp_path / name).read_bytes()


def test_importance_keeps_a_u_shape_and_says_when_it_cannot_tell(tmp_path):
    rows = "64,1,200 64,2,160 128,1,100 128,2,80 256,1,110 256,2,88 512,1,210 512,2,"
    (tmp_path / "u.csv").write_text("\n".join(["BLOCK,VEC,time_us", *rows.split(), ""]))
    data = SweepData(wb.load(tmp_path / "u.csv"))
    assert str(parameters.importances(data, range(8))["BLOCK"]) == "82%"
    assert "unknown" in str(parameters.importances(data, [0, 3, 6])["BLOCK"])

    configs = [wb.Config({"A": a, "B": a * 7 % 3}) for a in range(30)]
    trials = [
        wb.Trial(c, "ok", reported_time=1 + (c.kwargs["A"] - 14.5) ** 2 / 50) for c in configs
    ]
    once_each = SweepData(wb.Sweep(tuple(trials), "k", "A GPU", False, "", ""))
    share, lower_bound = parameters.importances(once_each, range(30))["A"]
    assert (share > 0.9, lower_bound) == (True, True)


@pytest.mark.parametrize(
    "style", ["default", "dark_background", {"figure.facecolor": (1, 1, 1, 0)}]
)
def test_a_figure_is_opaque_and_its_text_stands_out_in_any_style(style):
    import matplotlib.style
    from matplotlib.colors import to_rgba

    with matplotlib.style.context(style):
        figure = wb.plot(sweep_of(lambda p: p["A"], A=[1, 2]))
    (axes,), paper = figure.axes, figure.get_facecolor()
    texts = [axes._left_title, axes.xaxis.label, *axes.get_legend().texts, *axes.get_yticklabels()]
    assert paper[3] == 1
    assert min(abs(to_rgba(text.get_color())[1] - paper[1]) for text in texts) > 0.5
