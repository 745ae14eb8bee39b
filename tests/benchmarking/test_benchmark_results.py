"""A benchmark's verdict, files and comparisons, from made-up times."""

import json
import math
from dataclasses import replace

import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.cli import main
from workbench.model.results.benchmark import Entry

SIZES = 256, 1024, 4096, 16384


def made(points=None, **times):
    """Times are in ms, and None is a wrong answer."""
    entries = [
        Entry(point, name, "wrong", "It is off.", error=math.inf)
        if each[n] is None
        else Entry(point, name, "ok", "", 1e-3 * each[n], (1e-3 * each[n],) * 9, error=0.0)
        for n, point in enumerate(points or [{"n": size} for size in SIZES])
        for name, each in times.items()
    ]
    return wb.Benchmark(tuple(entries), "torch", "a GPU", cache="cold")


@pytest.mark.parametrize(
    ("mine", "verdict"),
    [
        (
            [1, 1.5, 1.5, 3],
            "mine is fastest up to n = 4,096, by up to 2.0x; torch wins above, by 1.5x.",
        ),
        ([1, 1, 1, 1.9], "mine is fastest at every point, by up to 2.0x."),
        ([2, 2.01, 1.99, 2], "mine and torch tie at every point."),
        (
            [2, 1.8, None, None],
            "mine and torch tie at n = 256; mine wins at n = 1,024, by 1.11x; torch wins above.",
        ),
    ],
)
def test_the_verdict_along_one_axis(mine, verdict):
    assert made(mine=mine, torch=[2] * 4).verdict == verdict


def test_the_verdict_over_two_axes_counts():
    points = [{"m": m, "n": n} for m in (1, 2) for n in (1, 2)]
    result = made(points, mine=[1, 1, 2, 4], torch=[2] * 4)
    assert result.verdict == (
        "mine is fastest at 2 of 4 points, by up to 2.0x; torch wins at 1, by 2.0x; "
        "1 point is a tie."
    )
    assert len(wb.plot(result, "speedup", x="m").axes) == 2


@pytest.mark.parametrize("name", ["b.wbb", "b.json.gz", "b.csv"])
def test_it_is_saved_and_loaded(tmp_path, name):
    result = replace(made(**{"=mine": [1, 2, None, 3], "torch": [2] * 4}), ended_early=True)
    wb.save(result, tmp_path / name)
    loaded = wb.load(tmp_path / name)
    columns = ["n", "implementation", "status", "time", "error", "reason"]
    assert loaded.to_frame()[columns].equals(result.to_frame()[columns])
    assert loaded.ended_early
    assert name == "b.csv" or (str(loaded), loaded.cache) == (str(result), "cold")


def test_the_sample_of_version_1_opens():
    result = wb.load(SAMPLES / "benchmark-v1.wbb")
    assert (result.axes, len(result.implementations), result.reference) == (("n",), 3, "torch")
    assert all(each.samples and each.bytes_per_second > 0 for each in result.entries)


@pytest.mark.parametrize(
    "change",
    [{"time": -1}, {"time": None}, {"status": "fine"}, {"point": {"m": 1}}, {"point": {"n": [1]}}],
)
def test_a_damaged_file_is_refused(tmp_path, change):
    wb.save(made(torch=[2] * 4), path := tmp_path / "b.wbb")
    document = json.loads(path.read_text())
    document["entries"][1] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(errors.FormatError, match="damaged benchmark"):
        wb.load(path)


@pytest.mark.parametrize(
    ("text", "options", "column", "first"),
    [
        (
            "N,Triton (GB/s),Torch (GB/s)\n256.000000,400.5,200\n512.000000,nan,300\n",
            {},
            "bytes_per_second",
            400.5e9,
        ),
        (
            "N;Triton (TFLOPS);Torch (TFLOPS)\r\n256;4,5;2\r\n512;;3\r\n",
            {},
            "flops_per_second",
            4.5e12,
        ),
        (
            "N,Triton (Time (ms)),Torch (Time (ms))\n256,1.0,2\n512,inf,3\n",
            {"unit": "ms"},
            "time",
            1e-3,
        ),
        (
            "N,Triton,Torch\n256.000000,4,2\n512.000000,nan,3\n",
            {"unit": "GB/s"},
            "bytes_per_second",
            4e9,
        ),
    ],
)
def test_tritons_perf_report_opens(tmp_path, text, options, column, first):
    (path := tmp_path / "softmax.csv").write_text(text)
    result = wb.load(path, **options)
    assert [each.winners for each in result.standings] == [("Triton",), ("Torch",)]
    assert result.to_frame()[column][0] == pytest.approx(first)
    assert wb.plot(result).axes


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("kernel_time (ms),compile_time (ms)", {}),
        ("time_mean (ms),time_std (ms)", {}),
        ("time (ms),smem (KB)", {}),
        ("time_ms,smem", {"unit": "ms"}),
    ],
)
def test_a_sweeps_table_stays_a_sweep(tmp_path, header, options):
    (path := tmp_path / "a.csv").write_text(f"BLOCK,{header}\n32.000000,0.5,9\n64.000000,0.4,8\n")
    assert wb.load(path, **options).best.time == pytest.approx(4e-4)


def test_a_size_that_is_no_number_and_a_cut_figure_are_named(tmp_path):
    path, whole = tmp_path / "a.csv", "N,A (GB/s),B (GB/s)\n256,4.25,2.25\n512,3.25,6.25"
    for text, words in ((whole[:-1], "may be cut short"), (whole.replace("512", "n/a"), "row 3")):
        path.write_text(text)
        with pytest.raises(errors.FormatError, match=words):
            wb.load(path)
    path.write_text(whole)
    assert wb.load(path).entries[-1].bytes_per_second == 6.25e9


def test_a_unit_that_is_not_known_is_asked_for(tmp_path):
    (path := tmp_path / "softmax.csv").write_text("N,A (),B ()\n256.000000,4,2\n")
    with pytest.raises(errors.FormatError, match="Pass unit="):
        wb.load(path)
    assert wb.load(path, unit="ms").verdict == "B is fastest, by 2.0x."


@pytest.mark.parametrize(
    ("mine", "status", "words"),
    [
        ([1, 1.01, 1, 0.5], 0, "B is faster than A in 1 of 8 entries"),
        ([1, 1, 1.5, 1], 1, "mine at n = 4,096 takes 1.5x as long"),
        ([1, None, 1, 1], 1, "mine at n = 1,024 now fails"),
    ],
)
def test_compare_gives_a_status_for_ci(tmp_path, capsys, mine, status, words):
    paths = [str(tmp_path / each) for each in ("a.wbb", "b.wbb", "report.html")]
    wb.save(made(mine=[1] * 4, torch=[2] * 4), paths[0])
    wb.save(made(mine=mine, torch=[2] * 4), paths[1])
    assert main(["compare", *paths[:2], "-o", paths[2]]) == status
    assert words in capsys.readouterr().out
    wb.save(replace(wb.load(paths[0]), ended_early=True), paths[1])
    assert main(["compare", *paths[:2]]) == 1
    assert (main(["report", paths[0], "-o", paths[2]]), main(["show", paths[0]])) == (0, 0)


def test_a_comparison_says_if_its_times_are_from_the_cpu_device():
    on_gpu = made(mine=[1, 1, 1, 1])
    on_cpu = replace(on_gpu, emulated=True)
    assert wb.compare(on_gpu, on_gpu).warnings == ()
    assert wb.compare(on_cpu, on_cpu).warnings == (
        "Times are host time on the CPU device, not GPU time.",
    )
