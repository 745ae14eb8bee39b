"""The tables of Nsight Systems."""

import pytest

import workbench as wb

NSYS = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"


def summary(*kernels):
    rows = (f'50.0,{n * t},{n},{t}.0,{t}.0,{t},{t},3.5,"{name}"\n' for name, n, t in kernels)
    return NSYS + "".join(rows)


def test_kernels_are_paired_by_name_and_not_by_count(load):
    before = summary(("blur(float *, int)", 20, 40000), ("error_norm", 10, 10000))
    after = summary(("error_norm", 20, 10000), ("blur(float *, int)", 40, 120000))
    title = (
        "Generating SQLite file a.sqlite from a.nsys-rep\nProcessing [a.sqlite] with [x.py]...\n"
    )
    comparison = wb.compare(load(before.encode()), load((title + after).encode()))
    ratios = {each.config.kwargs["Name"]: round(each.ratio, 9) for each in comparison.differences}
    assert (comparison.verdict, ratios) == ("slower", {"blur(float *, int)": 3, "error_norm": 1})
    assert load(after.encode(), time="Total Time (ns)").best.time == pytest.approx(200e-6)


def test_an_export_of_a_summary_is_read_as_our_own_csv(load, tmp_path):
    sweep = load(summary(("blur", 20, 40000)).encode(), time="Med (ns)")
    wb.save(sweep, tmp_path / "a.csv")
    assert "'time (ms)'" in wb.load(tmp_path / "a.csv").method


def test_other_layouts_of_the_kernel_summary(load):
    old = b"Time(%),Total Time (ns),Instances,Average,Minimum,Maximum,Name\n100,90,3,30.0,1,9,k\n"
    assert load(old).best.time == pytest.approx(30e-9)
    text = NSYS.replace("ns)", "us)").replace("Name", "GridXYZ,BlockXYZ,Name")
    best = load(f"{text}100,9,3,3.0,3,1,5,1,  64    1    1, 256    1    1,k\n".encode()).best
    assert best.config == wb.Config({"Name": "k", "GridXYZ": "64 1 1", "BlockXYZ": "256 1 1"})
    assert (best.time, best.metrics["Instances"]) == (3e-6, 3)
