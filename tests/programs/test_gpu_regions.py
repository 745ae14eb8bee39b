"""On a GPU allocations lie side by side, so a pointer outside one may be inside another."""

import pytest

import workbench as wb
from workbench.programs.cuda.regions import regions_of

A, B, C = range(512, 1024), range(1024, 1500), range(1536, 2048)
NEIGHBOURS = r"""#include <stdio.h>
__global__ void from_one(float* x) { x[1 + threadIdx.x] += 1; }
__global__ void up_to(float* first, float* end, float* count) { *count = end - first; }
int main() {
    float *a, *b, *count;
    cudaMalloc(&a, 512), cudaMalloc(&b, 512), cudaMalloc(&count, 4);
    cudaMemset(a, 0, 512), cudaMemset(b, 0, 512);
    from_one<<<1, 128>>>(b - 1);
    up_to<<<1, 1>>>(a, a + 128, count);
    printf("%d\n", (int)(b - a));
    return cudaDeviceSynchronize();
}
"""


@pytest.mark.parametrize(
    ("pointers", "groups"),
    [
        ({"x": 512, "y": 1024}, [[A], [B]]),
        ({"x": 512, "end": 1024}, [[A, B]]),
        ({"end": 1024}, [[B]]),
        ({"x": 524, "y": 1024}, [[A], [B]]),
        ({"x": 1020}, [[A, B]]),
        ({"x": 1020, "y": 1496}, [[A, B, C]]),
        ({"x": 2044}, [[C]]),
    ],
)
def test_neighbours_are_copied_together_only_if_a_pointer_could_be_eithers(pointers, groups):
    def find(address):
        return next((each for each in (A, B, C) if address in each), None)

    own = {label: find(address) for label, address in pointers.items()}
    regions = regions_of(pointers, own, find, lambda label: label == "end")
    assert regions == {range(each[0].start, each[-1].stop): each for each in groups}


def test_a_replay_stays_inside_its_copy(device, tmp_path):
    run = wb.run(NEIGHBOURS)
    assert device.emulated or run.stdout == "128\n"
    wb.save(run, tmp_path / "run.wbr")
    for launches in (run.launches, wb.load(tmp_path / "run.wbr").launches):
        before, ranged = launches
        before.launch(), ranged.launch()
        assert (
            wb.to_numpy(before.state.call.references[0].buffer.owner)[-128:].tolist() == [1] * 128
        )
        assert wb.to_numpy(ranged.args["count"]).tolist() == [128]
