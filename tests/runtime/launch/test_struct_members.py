"""A struct's members have names such as "p.dt"."""

import pytest
from sources import listed

import workbench as wb

NESTED = """struct Step { float dt; int n; }; struct Run { Step step; float* out; };
__global__ void advance(Run p) { *p.out = p.step.dt * p.step.n; }"""


def test_a_structs_member_is_set_and_keyed_by_name(xp):
    kernel, out = wb.kernel(NESTED), xp.zeros(1, "f4")
    cmd = kernel[1]({"step": {"dt": 1.0, "n": 3}, "out": out}, block_dim=1, record_cmd=True)
    cmd.set_param_by_name("p.step.dt", 0.5)
    with pytest.raises(wb.WorkbenchError, match="no member 'td'"):
        cmd.set_param_by_name("p.step.td", 2.0)
    cmd.launch()
    assert listed(out) == [1.5]
    tuned = wb.autotune(wb.Space(num_warps=[1, 2]), ["p.step.n"], isolate=False)(kernel)
    for dt, n in ((1.0, 3), (2.0, 3), (2.0, 4)):
        tuned[1]({"step": {"dt": dt, "n": n}, "out": out})
    assert ([key[0] for key in tuned.sweeps], listed(out)) == ([3, 4], [8])
