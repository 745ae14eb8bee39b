"""What the lessons' prose says of their recorded measurements. Change the two together."""

import random
from itertools import pairwise
from statistics import mean

from pytest import approx  # noqa: PT013
from sources import ROOT

import workbench as wb
from workbench.formats import measurement_file
from workbench.views.charts.parameters import importances
from workbench.views.sweep_data import SweepData

L1 = "L1 cache and shared memory"


def recorded(name):
    found = measurement_file.load(ROOT / "notebooks" / "course" / "measurements" / f"{name}.json")
    assert found.device.startswith(("NVIDIA H100", "NVIDIA H200"))
    return found.result


def result(name):
    (path,) = (ROOT / "notebooks" / "course" / "results").glob(f"{name}.*")
    return wb.load(path)


def column(name, key, value):
    return recorded(name).set_index(key)[value]


def test_grids_and_waves():
    rate = column("bandwidth_by_blocks", "blocks", "GB/s")
    assert rate[132] / rate.max() == approx(0.3, abs=0.03)
    assert rate[4 * 132] < 0.9 * rate.max()
    assert rate[8 * 132] == approx(rate.max(), rel=0.02)
    assert 0.85 < rate.iloc[-1] / rate.max() < 0.98
    time = column("time_by_blocks", "blocks", "µs")
    assert list(time / time[132]) == approx([1, 1, 1, 2, 2, 2, 3, 3, 3], rel=0.03)


def test_occupancy_and_registers():
    rate = column("bandwidth_by_occupancy", "occupancy %", "GB/s")
    assert rate.is_monotonic_increasing
    assert 1.74 < rate[50] / rate[25] < 1.8
    assert rate[100] / rate[75] == approx(1.1, abs=0.025)
    caps = recorded("time_by_register_cap").set_index("maxnreg")
    assert (caps.ms.idxmax(), caps.ms.idxmin()) == (32, 128)
    assert caps.ms[32] > 15 * caps.ms[128]
    assert (caps.spills[96], caps.ms[96] > 1.3 * caps.ms[128]) == (0, True)
    assert list(caps.occupancy[[32, 128, 255]]) == [1, 0.25, 0.125]


def test_memory():
    time = column("time_by_stride", "stride", "µs")
    assert time.is_monotonic_increasing
    assert (time[8] / time[1], time[16] / time[8]) == approx((4, 2), rel=0.1)
    naive, tiled, padded = recorded("three_transposes")["GB/s"]
    assert 3 < tiled / naive < 4
    assert padded / tiled == approx(1.7, abs=0.05)
    ladder = recorded("ladder_of_sums")["GB/s"]
    assert ladder.is_monotonic_increasing
    assert ladder.iloc[-1] > 10 * ladder.iloc[0]


def test_timing():
    naive, waited, true = (list(values) for _, values in recorded("three_timers").items())
    assert max(naive) < 10
    assert 400 < true[-1] < 500
    assert [w - t for w, t in zip(waited, true, strict=True)] == approx([10] * 3, abs=4)
    assert waited[0] / true[0] == approx(10, abs=3)
    ratio = column("hot_and_cold", "MiB", "cold / hot")
    assert ratio[16] == approx(2, abs=0.2)
    assert ratio[512] == approx(1, abs=0.02)
    assert {tie.config.kwargs["COPY"] for tie in recorded("six_twins").ties} == set(range(6))


def test_autotuning():
    sweep = recorded("whole_sgemm_sweep")
    assert (len(sweep.trials), 6 < sweep.gain < 7.5) == (192, True)
    assert (sweep.best.config.kwargs["TM"], sweep.best.config.kwargs["TN"]) == (8, 8)
    shares = {name: each.share for name, each in importances(SweepData(sweep), range(192)).items()}
    assert shares.pop("TM") + shares.pop("TN") > 0.75
    assert max(shares.values()) < 0.03

    def found(choose):
        return mean(sweep.best.time / min(t.time for t in choose(seed)) for seed in range(20))

    searched = [found(lambda s, n=n: wb.simulate(sweep, n, s).trials) for n in (12, 24, 48)]
    chance = [found(lambda s, n=n: random.Random(s).sample(sweep.trials, n)) for n in (12, 24)]
    assert searched[0] == approx(chance[0], abs=0.06)
    assert searched[1] > max(0.9, chance[1] + 0.05)
    assert searched[2] > 0.98


def test_pipelines_and_clusters():
    rate = recorded("bandwidth_by_stages")
    assert 1.8 < rate[2][2] / rate[2][1] < 2
    diagonal = rate[2][4], rate[4][2], rate[8][1]
    assert max(diagonal) < 1.1 * min(diagonal)
    assert (rate[8][4], rate[8][8]) == approx((3100, 3100), rel=0.03)
    speedup = column("time_by_cluster_size", "num_ctas", "speedup")
    assert speedup.is_monotonic_increasing
    assert speedup[8] == approx(5, abs=0.4)


def test_other_libraries():
    apart, fused = (recorded(name).microseconds for name in ("cupy_expression", "cupy_fused"))
    assert (len(apart), len(fused)) == (3, 1)
    assert fused.sum() / apart.sum() == approx(3 / 7, abs=0.02)


def test_profiles():
    naive, tiled, atomic, saxpy = (
        wb.library[name].recorded_profile()
        for name in ("transpose_naive", "transpose_tiled", "reduce_atomic", "saxpy")
    )
    assert all("H200" in str(each) for each in (naive, tiled, atomic, saxpy))
    line = naive.to_frame().set_index("line").loc[7]
    assert (naive.bound, line.sectors_per_request, line.fewest_sectors) == ("memory", 32, 4)
    assert line.share == approx(0.75, abs=0.03)
    assert naive.causes[0].gain == approx(4, abs=0.5)
    assert naive.time / tiled.time == approx(2.8, abs=0.05)
    assert "line 10 reads shared memory with 32-way" in tiled.verdict
    assert "69% of the peak of DRAM" in saxpy.verdict


def test_the_training_steps_timeline():
    timeline = wb.teaching.recorded_timeline()
    assert "idle for 89% of 39.1 ms" in timeline.verdict
    assert timeline.busy == approx(4.3e-3, abs=5e-5)
    events = timeline.to_frame()
    kernels = events[events.kind == "kernel"]
    assert (len(kernels), kernels.time.median() < 4e-6) == (414, True)
    products = events[events.op.isin(["aten::mm", "aten::addmm"])]
    assert products.time.sum() / timeline.busy == approx(0.5, abs=0.05)
    by_line = events.groupby("line").time.sum()
    assert (by_line.idxmax(), by_line[25] / by_line[23]) == (25, approx(2, abs=0.1))


def test_tiles_on_tensor_cores():
    table = result("hgemm_mma_sweep").to_frame()
    best = table.groupby(["BM", "BN"]).time.min()
    assert (len(table), best.idxmax(), best.idxmin()) == (108, (64, 64), (128, 128))


def shares(profile, kind="limits"):
    """Return the bars of a profile's chart, as the reader sees them."""
    axes = wb.plot(profile, kind).axes[0]
    pairs = zip(axes.get_yticklabels(), axes.texts, strict=True)
    return {name.get_text(): share.get_text() for name, share in pairs}


def test_launch_overhead():
    small, large = (values for _, values in recorded("time_per_launch").items())
    assert small["wb.launch"] / 2 < small["recorded"] < small["wb.launch"] < 10
    assert small["recorded"] / small["graph"] == approx(4, abs=0.3)
    assert large.max() < 1.04 * large.min()


def test_remedies_for_a_training_step():
    time = recorded("time_by_remedy")["ms per step"]
    assert list(time / time["as written"]) == approx([1, 1.03, 1.25, 0.25], abs=0.006)
    assert "busy for 81%" in result("step_as_graph").verdict


def test_speed_on_tensor_cores():
    time = recorded("time_on_tensor_cores").ms
    assert 14.5 < time["cuBLAS, float32"] / time["cuBLAS, float16"] < 15
    assert time["hgemm_wgmma"] == approx(time["cuBLAS, float16"], rel=0.02)
    assert time["warp_tiles"] > time["cuBLAS, float32"]
    assert time["warp_tiles"] / time["hgemm_mma"] == approx(14, abs=0.5)
    busy = shares(result("warp_tiles"))
    assert (busy["tensor cores"], busy[L1]) == ("4%", "98%")


def test_the_projects_steps():
    time = recorded("time_by_step").ms
    steps = [result(name) for name in time.index[:-1]]
    naive, coalesced, tiled, registers, vectors, prefetch = steps
    assert [each.time * 1e3 for each in steps] == approx(list(time[:-1]), rel=0.01)
    gains = [before.time / after.time for before, after in pairwise(steps)]
    assert gains == approx([12.9, 1.5, 2.9, 1.43, 1.15], rel=0.02)
    assert (time["naive"], time["naive"] / time["prefetch"]) == approx((35, 90), abs=0.5)
    assert time["cuBLAS"] / time["prefetch"] == approx(0.88, abs=0.005)
    assert [each.bound for each in steps] == ["memory"] * 4 + ["compute"] * 2
    assert [[cause.kind for cause in each.causes] for each in (naive, coalesced, vectors)] == [
        ["uncoalesced"],
        [],
        ["low_occupancy"],
    ]
    assert [shares(each)[L1] for each in (coalesced, tiled, registers)] == ["75%", "91%", "78%"]
    assert [shares(each)["float32 pipe"] for each in (coalesced, prefetch)] == ["29%", "67%"]
    assert ("occupancy 98%" in str(tiled), "occupancy 43%" in str(registers)) == (True, True)
    assert max(shares(vectors).values(), key=lambda share: int(share[:-1])) == "63%"
    waits = shares(vectors, "stalls")
    assert waits["waiting for global or local memory"] == "17%"
    assert waits["waiting at a barrier"] == "11%"


def test_the_projects_dispatch():
    dispatch = result("dispatch")
    (only,) = (each.kwargs for each in dispatch.configs)
    best = dispatch.sweeps[2].best.config.kwargs
    assert (only["BM"], only["BN"], best["BM"], best["BN"]) == (128, 64, 128, 128)
    assert (dispatch.points[2], round(dispatch.worst_slowdown, 2)) == ({"n": 2048}, 1.11)
    assert dispatch.verdict.endswith("the largest loss is 10.7%, at n = 2,048.")
    assert len(dispatch.sizes) - len(dispatch.points) == 14
    assert "512 ≤ n ≤ 4,096 (a multiple of 128)" in str(dispatch)
    assert sum(dispatch.case_at(each.point) is None for each in dispatch.sizes) == 3


def test_the_projects_profiles_are_of_the_kernels_that_it_shows():
    for path in (ROOT / "notebooks" / "course" / "kernels").glob("*.cu"):
        lines = path.read_text(encoding="utf-8").splitlines()
        table = result(path.stem).to_frame()
        assert len(table)
        assert [lines[n - 1].strip() for n in table.line] == [s.strip() for s in table.source]
