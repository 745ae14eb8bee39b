"""Nsight Compute's files. The samples are of the library's kernels, on an H200."""

import csv
import io
from importlib.util import find_spec

import pytest
from sources import SAMPLES

from workbench import errors
from workbench.model.results import metrics

RAW, DETAILS = ((SAMPLES / f"ncu-{page}.csv").read_text() for page in ("raw", "details"))


def as_german_excel(text):
    swapped, file = str.maketrans(".,", ",."), io.StringIO()
    rows = (
        [c.translate(swapped) if c[:1].isdigit() else c for c in row]
        for row in csv.reader(io.StringIO(text))
    )
    csv.writer(file, delimiter=";").writerows(rows)
    return file.getvalue().encode("cp1252")


def test_the_raw_page_gets_our_causes(load):
    profile = load(f"==PROF== Connected\nThe program's own output\n{RAW}".encode())
    assert (profile.kernel_name, profile.device_name, profile.arch) == (
        "transpose_naive",
        "NVIDIA H200",
        "sm_90",
    )
    assert (profile.time, profile.metrics["dram__bytes_read.sum"]) == pytest.approx(
        (74.176e-6, 19_225_856)
    )
    assert [each.causes[0].kind for each in profile.kernels] == ["uncoalesced", "bank_conflicts"]
    assert load(RAW.encode(), benchmark="reduce_strided").causes == profile.kernels[1].causes
    with pytest.raises(errors.ArgumentValueError, match=r"0 \(transpose_naive\), 1 \(reduce"):
        load(RAW.encode(), benchmark=2)


def test_the_details_page_gives_the_bound_and_says_what_it_lacks(load):
    profile = load(DETAILS.encode())
    assert (profile.bound, profile.metrics[metrics.MEMORY], profile.metrics[metrics.GRID]) == (
        "memory",
        71.62,
        4096,
    )
    assert profile.verdict.endswith("too few metrics were collected to say why.")
    assert "--page raw" in profile.warnings[0]


@pytest.mark.parametrize("text", [RAW, DETAILS], ids=["raw", "details"])
def test_a_spreadsheets_copy_reads_the_same(load, text):
    assert load(as_german_excel(text)).metrics == load(text.encode()).metrics


def test_times_alone_are_a_table_of_kernels(load):
    head = '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    sweep = load(f'{head}"0","k(int)","gpu__time_duration.sum","ns","12,500"\n'.encode())
    assert (sweep.best.config.kwargs["Name"], sweep.best.time) == ("k", pytest.approx(12.5e-6))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RAW[:-200], "Row 4 .* cut short"),
        (DETAILS.replace('"74.18"', '"fast"'), "'fast' .* is not a number"),
        (DETAILS.partition("\n")[0], "no kernel"),
        ('"Address","Source","Warp Stall Sampling (All Samples)"\n', "source page.*--page raw"),
    ],
    ids=["cut", "text", "empty", "source"],
)
def test_what_cannot_be_read_is_named(load, text, words):
    with pytest.raises(errors.FormatError, match=words):
        load(text.encode())


def test_a_damaged_report_is_named(load):
    with pytest.raises(errors.FormatError, match="ncu-report|no kernel"):
        load(b"NVR\0" + bytes(range(200)))


def test_a_report_has_its_source_and_counts_by_line(load):
    # Importing it would load its own copy of a library of CUPTI's.
    if not find_spec("ncu_report"):
        pytest.skip("no ncu-report")
    profile = load((SAMPLES / "strided.ncu-rep").read_bytes())
    worst = profile.to_frame().sort_values("share").iloc[-1]
    assert (profile.kernel_name, worst.source) == ("strided", "y[i] = x[8 * i];")
    assert [cause[:2] for cause in profile.causes] == [("uncoalesced", (3,))]
    assert (worst.sectors_per_request, worst.excess_sectors) == (32, 28 * (1 << 22) // 32)


def test_a_metric_with_no_unit_of_the_gpu_in_its_name_is_kept(load):
    head = '"ID","Kernel Name","gpu__time_duration.sum","inst_executed"\n"","","us","inst"\n'
    assert load(f'{head}"0","k","12.5","640"\n'.encode()).metrics["inst_executed"] == 640


def test_the_columns_may_be_in_any_order_and_case_but_a_time_needs_its_unit(load):
    head, units, *rows = (row[::-1] for row in csv.reader(io.StringIO(RAW)))

    def text(*rows):
        csv.writer(file := io.StringIO()).writerows(rows)
        return file.getvalue().encode()

    assert load(text(map(str.upper, head), units, *rows)).verdict == load(RAW.encode()).verdict
    with pytest.raises(errors.FormatError, match="a time with no unit"):
        load(text(head, *rows))
    with pytest.raises(errors.FormatError, match="Row 3 .* has no ID"):
        load(text(head, units, units, *rows))
