"""The cases that were in view while the rules were written."""

from __future__ import annotations

import workbench as wb
from slow_kernels.case import Case, M, collector, cuda, multiprocessors, random, triton, zeros

CASES: list[Case] = []
case = collector(CASES)


def _square(name: str, fixed: bool, n: int = 4096) -> wb.Launch:
    shape = {"grid": (n // 32, n // 32), "block_dim": (32, 8)}
    return cuda(name, fixed, random(n, n), zeros(n, n), n, **shape)


@case("uncoalesced")
def transpose_by_columns(fixed: bool) -> wb.Launch:
    return _square("transpose_by_columns", fixed)


@case("uncoalesced")
def thread_per_row(fixed: bool) -> wb.Launch:
    return cuda("thread_per_row", fixed, random(M // 2, 256), zeros(M // 2), dim=M // 2)


@case("uncoalesced")
def array_of_structs(fixed: bool) -> wb.Launch:
    return cuda("array_of_structs", fixed, random(128 * M), zeros(16 * M), 16 * M, grid=8192)


@case("uncoalesced")
def triton_column(fixed: bool) -> wb.Launch:
    n = 8 * M
    return triton("gather_column", n // 1024, random(16 * n), zeros(n), n, BLOCK=1024, FIXED=fixed)


@case("bank_conflicts")
def unpadded_tile(fixed: bool) -> wb.Launch:
    return _square("unpadded_tile", fixed, 8192)


@case("bank_conflicts")
def product_by_rows(fixed: bool) -> wb.Launch:
    arrays = random(1024, 1024), random(1024, 1024), zeros(1024, 1024)
    return cuda("product_by_rows", fixed, *arrays, 1024, grid=(32, 32), block_dim=(32, 32))


@case("divergence")
def branch_by_lane(fixed: bool) -> wb.Launch:
    return cuda("branch_by_lane", fixed, random(4 * M), zeros(4 * M), dim=4 * M, block_dim=128)


@case("divergence")
def uneven_loops(fixed: bool) -> wb.Launch:
    return cuda("uneven_loops", fixed, random(4 * M), zeros(4 * M), dim=4 * M, block_dim=512)


@case("fp64")
def layer_norm_in_doubles(fixed: bool) -> wb.Launch:
    return cuda("layer_norm_in_doubles", fixed, random(32 * M), zeros(32 * M), dim=M)


@case("fp64")
def double_literals(fixed: bool) -> wb.Launch:
    return cuda("double_literals", fixed, random(16 * M), zeros(16 * M), dim=16 * M)


@case("fp64")
def triton_softplus(fixed: bool) -> wb.Launch:
    n = 32 * M
    return triton("softplus", n // 1024, random(n), zeros(n), BLOCK=1024, FIXED=fixed)


@case("atomics")
def atomic_per_element(fixed: bool) -> wb.Launch:
    return cuda("atomic_per_element", fixed, random(2 * M), zeros(1), 2 * M, grid=256)


@case("atomics")
def global_histogram(fixed: bool) -> wb.Launch:
    bins = zeros(256, dtype="int32")
    return cuda("global_histogram", fixed, random(16 * M), bins, 16 * M, grid=1024, block_dim=256)


@case("local_memory")
def indexed_array(fixed: bool) -> wb.Launch:
    arrays = random(64, M // 2), zeros(64, M // 2)
    return cuda("indexed_array", fixed, *arrays, 64, M // 2, dim=M // 2)


@case("local_memory")
def register_cap(fixed: bool) -> wb.Launch:
    config = wb.Config(maxnreg=None if fixed else 32)
    return cuda("many_accumulators", False, random(M), zeros(M), 20, dim=M, config=config)


@case("small_grid")
def sixteen_blocks(fixed: bool) -> wb.Launch:
    return cuda("scale", False, random(16 * M), zeros(16 * M), 4 * M, grid=4096 if fixed else 16)


@case("low_occupancy")
def one_warp_blocks(fixed: bool) -> wb.Launch:
    arrays = random(16 * M), random(16 * M), zeros(16 * M)
    return cuda("add", False, *arrays, 16 * M, dim=16 * M, block_dim=256 if fixed else 32)


@case("low_occupancy")
def oversized_shared_memory(fixed: bool) -> wb.Launch:
    shape = {"grid": 16384, "block_dim": 128, "shared_mem": 512 if fixed else 48 << 10}
    return cuda("staged_copy", False, random(32 * M), zeros(32 * M), 32 * M, **shape)


@case("barrier")
def serial_section(fixed: bool) -> wb.Launch:
    return cuda("serial_section", fixed, random(16 * M), zeros(16 * M), dim=16 * M, block_dim=256)


@case("tail_wave")
def one_block_too_many(fixed: bool) -> wb.Launch:
    shape = {"grid": 2 * multiprocessors() + (0 if fixed else 4), "block_dim": 1024}
    return cuda("iterate", False, random(8 * M), zeros(8 * M), 8 * M, **shape)


@case("uncoalesced", "fp64")
def strided_exponentials(fixed: bool) -> wb.Launch:
    return cuda("strided_exponentials", fixed, random(128 * M), zeros(8 * M), 8 * M, dim=8 * M)


@case("fp64", "bank_conflicts")
def doubles_and_conflicts(fixed: bool) -> wb.Launch:
    arrays = random(16 * M), zeros(16 * M)
    return cuda("doubles_and_conflicts", fixed, *arrays, dim=16 * M, block_dim=256)


@case()
def healthy_scale(_: bool) -> wb.Launch:
    return cuda("scale", False, random(64 * M), zeros(64 * M), 16 * M, dim=16 * M)


@case()
def healthy_transpose(_: bool) -> wb.Launch:
    return _square("unpadded_tile", True, 8192)


@case()
def healthy_arithmetic(_: bool) -> wb.Launch:
    return cuda("iterate", False, random(8 * M), zeros(8 * M), 8 * M, dim=8 * M)


@case()
def healthy_triton_softmax(_: bool) -> wb.Launch:
    return triton("row_softmax", 16384, random(32 * M), zeros(32 * M), WIDTH=2048)


@case()
def healthy_triton_product(_: bool) -> wb.Launch:
    a, b = (random(4096, 4096, dtype="float16") for _ in range(2))
    c = zeros(4096, 4096, dtype="float16")
    return triton("half_product", (32, 16), a, b, c, N=4096, num_warps=8, num_stages=3)
