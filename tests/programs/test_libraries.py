"""Whole programs that use NVIDIA's header libraries, on the CPU device."""

import re

import pytest

import workbench as wb
from workbench.devices.cpu.compiling import nvidia_libraries
from workbench.errors import CompileError

pytestmark = [
    pytest.mark.cpu,
    pytest.mark.skipif(not nvidia_libraries.CCCL.folder(), reason="no CCCL"),
]

SCAN = """#include <cstdio>
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
__global__ void scan(int* x) {
    using Load = cub::BlockLoad<int, 32, 4, cub::BLOCK_LOAD_TRANSPOSE>;
    using Scan = cub::BlockScan<int, 32>;
    __shared__ Load::TempStorage loading;
    __shared__ Scan::TempStorage scanning;
    int items[4];
    Load(loading).Load(x, items);
    Scan(scanning).InclusiveSum(items, items);
    cub::StoreDirectBlocked(threadIdx.x, x, items);
}
int main() {
    int* x;
    cudaMallocManaged(&x, 128 * sizeof(int));
    for (int i = 0; i < 128; i++) x[i] = i;
    scan<<<1, 32>>>(x);
    cudaDeviceSynchronize();
    printf("%d %d", x[4], x[127]);
}
"""


@pytest.mark.parametrize(
    "source", [SCAN, re.sub("<cub/.*>", "<cub/cub.cuh>", SCAN)], ids=["parts", "all"]
)
def test_cubs_block_primitives_work(source):
    run = wb.run(source, device="cpu")
    assert (run.stdout, run.ok) == ("10 8128", True)


def test_libcuxxs_operators_and_the_runtimes_own_headers_are_found():
    source = """#include <device_types.h>
    #include <sm_60_atomic_functions.h>
    #include <cub/warp/warp_reduce.cuh>
    #include <cuda/functional>
    __global__ void largest() {
        __shared__ cub::WarpReduce<int>::TempStorage room;
        int most = cub::WarpReduce<int>(room).Reduce(threadIdx.x % 20, cuda::maximum<>{});
        if (threadIdx.x == 0) printf("%d", most);
    }
    int main() { largest<<<1, 32>>>(); cudaDeviceSynchronize(); }"""
    assert wb.run(source, device="cpu").stdout == "19"


@pytest.mark.parametrize(
    ("header", "named"),
    [
        ("thrust/device_vector.h", "Thrust"),
        ("cub/cub.cuh", "CUB's device-wide algorithms"),
        ("cub/device/device_reduce.cuh", "CUB's device-wide algorithms"),
    ],
)
def test_what_is_not_covered_is_named_also_in_the_programs_header(tmp_path, header, named):
    (tmp_path / "common.h").write_text(f"#include <{header}>\n")
    (tmp_path / "main.cu").write_text(
        '#include "common.h"\nint main() { cub::DeviceScan::ExclusiveSum(); }'
    )
    with pytest.raises(CompileError, match=f"CPU device does not have {named}"):
        wb.run(tmp_path / "main.cu", device="cpu")


@pytest.mark.parametrize(
    "include",
    ["/* vectors */ #include <thrust/device_vector.h>", "#include VECTORS"],
)
def test_thrust_is_refused_however_it_is_included(include):
    source = include + "\nint main() { thrust::device_vector<int> numbers(1); }"
    with pytest.raises(CompileError, match="CPU device does not have Thrust"):
        wb.run(source, options=["-DVECTORS=<thrust/device_vector.h>"], device="cpu")


@pytest.mark.parametrize(
    ("start", "options", "name"), [("", ["-DN=4"], "N"), ("#define n 4\n", [], "n")]
)
def test_a_macro_that_breaks_a_library_is_named(start, options, name):
    with pytest.raises(CompileError, match=f"The macro {name} replaces a name inside a library"):
        wb.run(start + SCAN, options=options, device="cpu")


def test_a_mistake_in_a_macro_is_not_taken_for_that():
    with pytest.raises(CompileError, match="expanded from macro 'N'") as caught:
        wb.run("#define N 4;\nint main() { int x[N]; }", device="cpu")
    assert "library" not in str(caught.value)


@pytest.mark.skipif(not nvidia_libraries.CURAND.folder(), reason="no cuRAND")
def test_curand_may_be_included_by_the_programs_header(tmp_path):
    (tmp_path / "common.h").write_text("#include <cstdio>\n#include <curand_kernel.h>\n")
    (tmp_path / "main.cu").write_text(
        """#include "common.h"
        __global__ void draw() {
            curandStatePhilox4_32_10_t state;
            curand_init(0, 0, 0, &state);
            printf("%x", curand(&state));
        }
        int main() { draw<<<1, 1>>>(); cudaDeviceSynchronize(); }"""
    )
    # It is Philox's first word for a counter and a key of zero.
    assert wb.run(tmp_path / "main.cu", device="cpu").stdout == "6627e8d5"
