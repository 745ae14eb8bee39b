"""Both samples are of one training step on an H200: ours, and PyTorch's profiler's."""

import base64
import gzip
import json
import zlib

import pandas as pd
import pytest
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.cli import main

OURS, THEIRS = SAMPLES / "timeline-v1.wbt", SAMPLES / "torch-trace.json.gz"


def test_version_1_opens_whole():
    timeline = wb.load(OURS)
    assert timeline.verdict.endswith("mostly waiting for the host to launch 90 short kernels.")
    last = timeline.to_frame().iloc[-1]
    assert (last["name"], last.op, last.file, last.line, last["bytes"]) == (
        *("copy from device to pinned host", "aten::_local_scalar_dense"),
        *("benchmarks/training_step.py", 28, 4),
    )
    waits = [each.place.code for each in timeline.idle_stretches if each.cause == "synchronization"]
    assert waits[0] == "return loss.item()"


def test_pytorchs_trace_has_the_same_work_as_our_recording():
    theirs, ours = wb.load(THEIRS), wb.load(OURS)
    same = ["kind", "name", "full_name", "op", "grid", "block", "registers", "shared_mem", "bytes"]
    pd.testing.assert_frame_equal(theirs.to_frame()[same], ours.to_frame()[same])
    assert theirs.kernels.total.sum() == pytest.approx(ours.kernels.total.sum(), rel=0.01)
    assert (theirs.device_name, theirs.arch) == ("NVIDIA H200", "sm_90")
    assert wb.compare(theirs, ours).verdict.endswith("no kernel changed.")


@pytest.mark.parametrize("name", ["t.wbt", "t.wbt.gz", "t.json", "t.json.gz"])
@pytest.mark.parametrize("source", ["ours", "theirs", "empty"])
def test_it_is_saved_whole(tmp_path, source, name):
    wb.set_device("cpu")
    files = {"ours": OURS, "theirs": THEIRS}
    before = wb.load(files[source]) if source in files else wb.timeline(lambda: None)
    wb.save(before, tmp_path / name)
    after = wb.load(tmp_path / name)
    pd.testing.assert_frame_equal(after.to_frame(), before.to_frame())
    for field in ("origin", "duration", "idle_stretches", "groups", "verdict"):
        assert getattr(after, field) == getattr(before, field)


def trace(**changes):
    event = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 5, "dur": 2.5}
    return {"traceEvents": [event | changes]}


def ours(**changes):
    document = json.loads(OURS.read_text())
    if "column" in changes:
        packed = base64.b64encode(zlib.compress(changes.pop("column"))).decode()
        document["columns"]["kind"] = packed
    return document | changes


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (trace(cat="toplevel"), "has no kernel, CUDA call or op"),
        (trace(dur="2.5"), "has '2.5' .* for 'dur'"),
        (trace(dur=-1), "negative time"),
        (trace(ts=float("nan")), "negative time"),
        (trace(args={"grid": [1, 2]}), "for 'grid'"),
        (trace(args={"bytes": 1 << 70}), "damaged Chrome trace"),
        ({"traceEvents": [3]}, "an event is not a JSON object"),
        (ours(version=2), "newer than the version 1"),
        (ours(events=10**9), "more than the limit"),
        (ours(column=bytes(10**7)), "does not have 9"),
        (ours(texts=[""]), "a text that it does not have"),
        (ours(duration=5), "lies outside it"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_damage_is_named(tmp_path, document, words):
    (path := tmp_path / "file").write_text(json.dumps(document))
    with pytest.raises(errors.FormatError, match=words):
        wb.load(path)


def test_two_are_compared_kernel_by_kernel(tmp_path, capsys):
    document = json.loads(gzip.decompress(THEIRS.read_bytes()))
    for event in document["traceEvents"]:
        if "fmha_cutlassB" in event["name"]:
            event["dur"] *= 10
        event["name"] = event["name"].replace("vectorized_gather_kernel", "my_gather")
    (changed := tmp_path / "b.json").write_text(json.dumps(document))
    found = wb.compare(wb.load(THEIRS), wb.load(changed))
    assert (found.came, found.went) == (("my_gather",), ("vectorized_gather_kernel",))
    assert (len(found.changed), found.to_frame().change[0]) == (1, "slower")
    report = tmp_path / "report.html"
    assert main(["compare", str(THEIRS), str(changed), "-o", str(report)]) == 1
    assert "my_gather" in report.read_text()
    assert (main(["compare", str(changed), str(THEIRS)]), main(["show", str(OURS)])) == (0, 0)
    assert "1 kernel came, 1 kernel went, 1 kernel changed" in capsys.readouterr().out
    wb.set_device("cpu")
    with pytest.raises(errors.ArgumentValueError, match="Only one side"):
        wb.compare(wb.load(OURS), wb.timeline(lambda: None))


def test_a_kernels_name_stays_text(tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps(trace(name="<script>$x$ &")))
    wb.save(timeline := wb.load(path), tmp_path / "t.html")
    page = (tmp_path / "t.html").read_text()
    assert ("<script" in page, "&lt;script&gt;" in page) == (False, True)
    for kind in ("events", "kernels", "idle"):
        assert wb.plot(timeline, kind)._repr_png_()


def test_slower_copies_or_a_trace_with_no_work_do_not_pass(tmp_path):
    copy = {"cat": "gpu_memcpy", "name": "Memcpy HtoD (Pinned -> Device)"}
    compiled = trace(cat="cpu_op", args={"grid": "grid(100,)"})
    files = {"a": trace(**copy), "b": trace(**copy, dur=900), "none": compiled}
    for name, document in files.items():
        (tmp_path / name).write_text(json.dumps(document))
    found = [main(["compare", str(tmp_path / "a"), str(tmp_path / name)]) for name in files]
    assert found == [0, 1, 2]
    assert "ProfilerActivity.CUDA" in wb.load(tmp_path / "none").warnings[0]
