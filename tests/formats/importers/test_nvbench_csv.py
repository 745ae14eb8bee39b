"""NVBench's CSV."""

import pytest

import workbench as wb
from workbench import errors
from workbench.cli import main

# The second benchmark's axis comes last, as NVBench adds each column when it first meets it.
NVBENCH = """\
Benchmark,Device,Device Name,T,Elements (pow2),Elements,Skipped,Samples,CPU Time (sec),Noise,\
GPU Time (sec),Noise,GlobalMem BW (bytes/sec),Samples,Batch GPU (sec),Stride
copy,0,{gpu},F32,2^10,1024,No,500,0.5,0.25,{time},0.02,4000000000,900,0.0001,
copy,0,{gpu},F64,2^10,1024,No,400,0.25,0.25,0.002,0.02,8000000000,800,0.0002,
copy,0,{gpu},F64,2^12,4096,Yes,,,,,,,,,
gather,0,{gpu},F32,,,No,300,0.5,0.25,0.004,inf,,700,0.0004,1
gather,0,{gpu},F32,,,No,200,0.5,0.25,0.003,0.01,,600,0.0005,2
"""


@pytest.mark.parametrize("separator", ",;")
def test_nvbench_is_read_by_its_names(load, separator):
    text = NVBENCH.format(gpu="A100", time=0.001)
    data = (text.replace(",", ";").replace(".", ",") if separator == ";" else text).encode()
    copy, gather = (load(data, benchmark=name) for name in ("copy", "gather"))
    assert (copy.kernel_name, copy.device_name, copy.warnings) == ("copy", "A100", ())
    assert (copy.best.config, copy.best.time) == (wb.Config({"T": "F32", "Elements": 1024}), 0.001)
    assert copy.best.spread == pytest.approx((0.00098, 0.00102))
    assert (copy.best.metrics["GlobalMem BW (B/s)"], copy.best.metrics["GPU Noise (%)"]) == (4e9, 2)
    assert [trial.status for trial in copy.trials] == ["ok", "ok", "invalid"]
    assert gather.best.config == wb.Config({"T": "F32", "Stride": 2})
    with pytest.raises(errors.FormatError, match="row 7 .*not a config"):
        load(data + ("Total" + separator * 15 + "\n").encode())


def test_nvbench_is_compared_across_gpus(tmp_path, capsys):
    a, b = tmp_path / "a.csv", tmp_path / "b.csv"
    a.write_text(NVBENCH.format(gpu="A100", time=0.001))
    b.write_text(NVBENCH.format(gpu="L4", time=0.003))
    assert main(["compare", str(a), str(b)]) == 1
    out = capsys.readouterr().out
    assert (out.count("== "), "best of L4" in out, out.splitlines()[-1]) == (
        2,
        True,
        "1 regression.",
    )
    table = wb.compare(*(wb.load(each, benchmark="copy") for each in (a, b))).portability
    assert table.slowdowns == ((1, 1.5), (2, 1))
