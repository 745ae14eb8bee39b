"""cp.async takes other passes and sectors than a load and a store would."""

import json

import numpy as np
import pytest
from copy_patterns import FORMS, RECORDING, launch_of, patterns

import workbench as wb
from workbench.debug.memory_requests import requests_of

pytestmark = pytest.mark.cpu

ROWS = """
#include <cuda_pipeline.h>
__global__ void rows(const float4* x, float4* y) {
    __shared__ __align__(128) float4 tile[8][4 + PADDING];
    const int row = threadIdx.x / 4, column = threadIdx.x % 4;
    __pipeline_memcpy_async(&tile[row][column], x + 64 * row + column, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (threadIdx.x == 0) *y = tile[1][1];
}"""


def rows(padding):
    kernel = wb.kernel(ROWS.replace("PADDING", str(padding)))
    arrays = np.zeros(2048, "f4"), np.zeros(4, "f4")
    return kernel[1](*arrays, block_dim=32, record_cmd=True, device="cpu")


@pytest.mark.parametrize(("form", "exact"), [*zip(FORMS, (472, 461, 428, 372), strict=True)])
def test_the_model_gives_a_gpus_counts(form, exact):
    wb.set_device("cpu")
    trace = wb.trace(launch_of(form, np, unrolled=False))
    requests = requests_of(trace._events, trace.memories, trace.bounds)
    order = np.argsort(requests.event)
    names = np.array([each.name for each in trace.memories])
    arrays = names[trace._events["memory"][requests.event[order]]]
    sectors = requests.sectors[order][arrays == "x"]
    passes = requests.ways[order][arrays == "tile"] * FORMS[form][1] / 4
    real_sectors, real_passes = np.array(json.loads(RECORDING.read_text())[form]).T
    assert sectors == pytest.approx(real_sectors, abs=1)
    assert passes == pytest.approx(real_passes, rel=0.4)
    assert (passes == real_passes).sum() >= exact
    # Whether there is a conflict at all is never wrong, nor is the count for a full, unpadded tile.
    assert ((passes == passes.min()) == (real_passes == passes.min())).all()
    is_dense = patterns(form)[:, 1].max(axis=1) < 32 * FORMS[form][1]
    assert (passes == real_passes)[is_dense].all()


@pytest.mark.parametrize(("padding", "sectors", "ways"), [(0, 16, 2), (1, 24, 3.75)])
def test_short_rows_conflict_and_padding_makes_it_worse(padding, sectors, ways):
    frame = wb.trace(rows(padding)).to_frame().set_index(["array", "access"])
    assert frame.sectors_per_request["x", "read"] == sectors
    assert frame.bank_conflicts["tile", "write"] == ways


@pytest.mark.nvrtc
def test_a_copy_is_not_told_to_pad_its_rows():
    cause = next(each for each in wb.profile(rows(1)).causes if each.kind == "bank_conflicts")
    assert (cause.lines, "asynchronous copy" in cause.advice) == ((6,), True)
