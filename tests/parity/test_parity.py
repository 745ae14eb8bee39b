"""Each device gives what a real GPU gave."""

import pytest
from recorded import SUITES, cases, recording

from workbench.devices.cpu.compiling.nvidia_libraries import CCCL, CURAND


def needs(*libraries):
    return [pytest.mark.skipif(not x.folder(), reason=f"no {x.package}") for x in libraries]


MARKS = {
    "cub_cases": needs(CCCL),
    "curand_cases": needs(CCCL, CURAND),
    "triton_cases": [pytest.mark.triton],
}


@pytest.mark.parametrize(
    ("suite", "case"),
    [
        pytest.param(suite, case, id=f"{suite}-{case.name}", marks=MARKS.get(suite, ()))
        for suite in SUITES
        for case in cases(suite)
    ],
)
def test_outputs_are_the_gpus(device, suite, case):
    if (
        case.name == "integer vector types"
        and device.executor.versions().get("nvrtc", "")[:2] == "12"
    ):
        pytest.skip("some are CUDA 13's")
    outputs, prefix = case.outputs(device), f"{case.name}/"
    recorded = {
        k.removeprefix(prefix): x for k, x in recording(suite).items() if k.startswith(prefix)
    }
    assert outputs.keys() == recorded.keys() != set()
    wrong = {}
    for name, right in recorded.items():
        got = outputs[name]
        assert (got.dtype, got.shape) == (right.dtype, right.shape), name
        if (marks := case.differing(got, right)).any():
            wrong[name] = (marks.ravel().nonzero()[0][:5], got[marks][:5], right[marks][:5])
    assert not wrong
