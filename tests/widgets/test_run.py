"""The panel of a whole program's run."""

import sys
from dataclasses import replace

import pytest
from sources import SAMPLES

import workbench as wb

PROGRAM = """__global__ void count(int* x) { x[blockIdx.x] += 1; }
int main() {
    int* x;
    cudaMalloc(&x, 4), puts("<b>started</b>");
    count<<<2, 1>>>(x);
}
"""


@pytest.mark.cpu
@pytest.mark.skipif(sys.platform != "linux", reason="wb.run needs Linux")
def test_it_shows_output_and_findings_and_its_launch_can_be_checked(use):
    user = use(wb.run(PROGRAM, device="cpu"))
    assert "with an error at line 1 (out of bounds)" in user.verdict
    assert "<b>started</b>" in user.text
    assert "launched here" in user.text
    user.press("Check")
    assert "1 error found" in user.text
    assert user.enabled("Tune")


@pytest.mark.cpu
def test_a_loaded_run_opens_at_its_findings_launch_and_is_saved_again(use, tmp_path):
    user = use(wb.load(SAMPLES / "run-v1.wbr", device="cpu"))
    assert "Launch #2" in user.text
    assert "__constant__" not in user.text
    user.event("fold", user.select(".wb-heading")[0]["data-to"], "Source")
    assert "__constant__" in user.text
    user.press("Save")
    user.type("file", str(tmp_path / "again.wbr"))
    user.press("Save file")
    assert wb.load(tmp_path / "again.wbr", device="cpu").verdict == user.verdict


@pytest.mark.cpu
def test_a_comparison_shows_the_lines_that_differ(use):
    run = wb.load(SAMPLES / "run-v1.wbr", device="cpu")
    user = use(wb.compare(replace(run, stdout="<i>right</i>\n", findings=()), run))
    assert user.verdict.startswith("B's output differs from A's at line 1; it has 2 new findings")
    assert "- <i>right</i>" in user.text
    assert "nothing orders the two" in user.text
