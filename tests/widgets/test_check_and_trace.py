"""The panels of a check and of a trace."""

import pytest

import workbench as wb

pytestmark = pytest.mark.cpu
FAULTY = """__global__ void k(int* x) {  // <b>text</b>
    __shared__ int s[32];
    s[threadIdx.x] = x[threadIdx.x + 1];
    x[0] = s[31 - threadIdx.x];
}"""


def marks(user, tone):
    return [int(line["data-line"]) for line in user.dom.select(f".wb-marked.wb-{tone}")]


def test_a_check_marks_the_lines_of_the_picked_finding(use, xp):
    report = wb.check(wb.kernel(FAULTY)[1](xp.zeros(32, "i4"), block_dim=32, record_cmd=True))
    user = use(report)
    assert len(user.rows("findings")) == len(report.findings) == 3
    for row, finding in enumerate(report.findings):
        user.pick(row)
        assert tuple(marks(user, "red")) == finding.lines
    assert "// <b>text</b>" in user.text
    assert "thread (31, 0, 0)" in user.panel.static_copy()["text/html"]


def test_a_trace_follows_the_bounds_picture(use, cmd):
    cmd.block_dim = 128
    user = use(wb.trace(cmd))
    assert ("a model, not a measurement" in user.text, "Reads 0–31." in user.text) == (True, True)
    user.cell("zoom", "block", 70)
    assert "Reads 64–95. Writes 64–95." in user.text
    user.press("The thread")
    user.cell("zoom", "grid", 7)
    user.until("Reads 966. Writes 966.")
    assert "26 of 32 lanes" in user.text
    user.pick(2)
    assert ("Reads" in user.text, "Writes 966" in user.text, marks(user, "blue")) == (
        False,
        True,
        [4],
    )
    user.cell("zoom", "block", 127)
    assert "no array here" in user.text
    assert not user.errors
    assert wb.plot(wb.trace(cmd)).axes


def test_a_launchs_panel_checks_and_traces_it(use, cmd):
    user = use(cmd)
    user.press("Check")
    assert "No errors found" in user.text
    cmd.set_param_by_name("n", 1001)
    user.refresh()
    user.press("Check")
    assert "index 1000 of argument 'x'" in user.text
    user.press("Trace")
    assert [row[1] for row in user.rows("patterns")] == ["x", "y", "y"]
    assert not cmd.args["y"].any()
