"""What needs CUPTI but no GPU: its structs, and each chip's metrics."""

import ctypes
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sources import ROOT

from workbench import errors
from workbench.devices.cuda.profiling import cupti
from workbench.devices.cuda.profiling.metric_catalog import MetricCatalog
from workbench.devices.cuda.profiling.unavailable import explained
from workbench.model.results import metrics

pytestmark = pytest.mark.nvrtc
HEADERS = [
    "activity",
    "target",
    "profiler_target",
    "profiler_host",
    "range_profiler",
    "pcsampling",
    "sass_metrics",
]
# Those of ours that are members of a struct inside theirs.
INNER = {
    "metricId": "metric",
    "metricName": "metric.pMetricName",
    "metricDescription": "metric.pMetricDescription",
}
IN_A_MARKER = {
    "processId": "objectId.pt.processId",
    "threadId": "objectId.pt.threadId",
    "streamId": "objectId.dcs.streamId",
}
PLAN_FOR_A_T4 = """
import sys
from workbench.devices.cuda.profiling.cupti import Cupti
from workbench.devices.cuda.profiling.metric_catalog import MetricCatalog
from workbench.model.results.metrics import COLLECTED

catalog = MetricCatalog(Cupti(sys.argv[1]), "TU104")
names = [full for name in catalog.present(COLLECTED) for full in catalog.full_names(name)]
print(catalog.plan(names).passes, *names)
"""


@pytest.fixture(scope="module")
def path(loaded_cupti):
    return Path(loaded_cupti.path)


def test_the_structs_are_laid_out_as_in_the_headers(path, tmp_path):
    folder = path.parents[1] / "include"
    if not (shutil.which("c++") and (folder / "cuda.h").exists()):
        pytest.skip("no C++ compiler, or no headers")
    text = "".join((folder / f"cupti_{name}.h").read_text() for name in HEADERS)
    theirs = dict(re.findall(r"CUPTIAPI cupti(\w+)\(\s*(CUpti_\w+)\s*\*", text))
    rows = [
        "#include <stddef.h>",
        "#include <cuda.h>",
        *(f"#include <cupti_{n}.h>" for n in HEADERS),
    ]

    def require_fields(struct, ours, skipped):
        for name, kind in ours._fields_[skipped:]:
            member = INNER.get(name, name) if skipped else name
            if struct == "CUpti_ActivityMarker2":
                member = IN_A_MARKER.get(name, name)
            same = f"offsetof({struct}, {member}) == {getattr(ours, name).offset}"
            size = f"sizeof((({struct}*)0)->{member}) == {ctypes.sizeof(kind)}"
            rows.append(
                f'static_assert({same} && ({size} || {int(member == "metric")}), "{name}");'
            )

    for function in cupti.PARAMETERS:
        struct, (ours, size) = theirs[function], cupti.parameter_type(function)
        require_fields(struct, ours, skipped=2)
        macro = re.search(rf"#define ({struct}(_STRUCT_SIZE|Size))\b", text)[1]
        rows.append(f'static_assert({size} <= {macro}, "{function}");')
    for name in cupti.STRUCTS:
        require_fields(f"CUpti_{name}", ours := cupti.struct_type(name), skipped=0)
        size = f"{'>=' if name.startswith('Activity') else '=='} {ctypes.sizeof(ours)}"
        rows.append(f'static_assert(sizeof(CUpti_{name}) {size}, "{name}");')
    (source := tmp_path / "layouts.cpp").write_text("\n".join(rows))
    # The real one needs nvcc's headers.
    (tmp_path / "builtin_types.h").touch()
    command = ["c++", "-fsyntax-only", "-w", f"-I{tmp_path}", f"-I{folder}", source]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("chip", ["TU104", "GA100", "AD102", "GH100", "GB202"])
def test_each_chip_has_the_metrics_that_the_rules_need(path, chip):
    catalog = MetricCatalog(cupti.Cupti(str(path)), chip)
    names = catalog.present(metrics.COLLECTED)
    assert [full for name in names for full in catalog.full_names(name)] == names
    lacking = set(metrics.COLLECTED) - set(names)
    assert [
        name
        for name in lacking
        if not re.search("tensor_src|stalled_(gmma|imc)|dram__bytes_", name)
    ] == []
    assert 1 < catalog.plan(names).passes <= 20


def test_a_metric_is_named_as_in_nsight_compute(path):
    catalog = MetricCatalog(cupti.Cupti(str(path)), "GH100")
    assert catalog.full_names("dram__bytes_read")[-1] == "dram__bytes_read.sum"
    in_a_group = "CTC.TriageCompute.ctc__rx_bytes"
    assert catalog.full_names(in_a_group)[-1] == f"{in_a_group}.sum"
    assert catalog.full_names(f"{in_a_group}.sum.per_second") == [f"{in_a_group}.sum.per_second"]
    assert catalog.plan([metrics.TIME, metrics.INSTRUCTIONS]).passes == 1
    with pytest.raises(errors.UnknownNameError, match="Did you mean 'dram__bytes_read'"):
        catalog.full_names("dram_bytes_read.sum")
    with pytest.raises(errors.UnknownNameError, match="no suffix '.summ'. Did you mean '.sum'"):
        catalog.full_names("dram__bytes_read.summ")


@pytest.mark.install("colab")
def test_colabs_cupti_takes_the_same_names(path, tmp_path):
    install = ["-m", "pip", "install", "--quiet", "--no-deps", f"--target={tmp_path}"]
    subprocess.run([sys.executable, *install, "nvidia-cuda-cupti-cu12==12.8.90"], check=True)
    # A process must never load two CUPTIs.
    command = [sys.executable, "-c", PLAN_FOR_A_T4, next(tmp_path.rglob("libcupti.so.12"))]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    passes, *names = done.stdout.split()
    assert names == MetricCatalog(cupti.Cupti(str(path)), "TU104").present(metrics.COLLECTED)
    assert 1 < int(passes) <= 20


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (35, "NVreg_RestrictProfilingToAdminUsers=0"),
        (26, "dcgmi"),
        (33, "virtual GPU"),
        (999, "a call failed"),
    ],
)
def test_each_refusal_says_what_to_do(code, words):
    assert words in explained(cupti.CuptiError(code, "a call failed"))
