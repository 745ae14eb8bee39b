"""The cases that were written only after the rules were settled."""

from __future__ import annotations

import workbench as wb
from slow_kernels.case import Case, M, collector, cuda, multiprocessors, random, triton, zeros

CASES: list[Case] = []
case = collector(CASES)


@case("uncoalesced")
def swapped_axes(fixed: bool) -> wb.Launch:
    arrays = random(4096, 4096), zeros(4096, 4096)
    return cuda("swapped_axes", fixed, *arrays, 4096, dim=(4096, 4096), block_dim=(32, 8))


@case("bank_conflicts")
def private_rows(fixed: bool) -> wb.Launch:
    return cuda("private_rows", fixed, random(M), zeros(M), 8, dim=M, block_dim=256)


@case("divergence")
def scattered_pixels(fixed: bool) -> wb.Launch:
    return cuda("scattered_pixels", fixed, zeros(4 * M, dtype="int32"), dim=4 * M)


@case("fp64")
def potential(fixed: bool) -> wb.Launch:
    return cuda("potential", fixed, random(1024), random(M), zeros(M), dim=M)


@case("atomics")
def shared_float_atomics(fixed: bool) -> wb.Launch:
    arrays = random(32 * M), zeros(8192)
    return cuda("shared_float_atomics", fixed, *arrays, grid=8192, block_dim=256)


@case("local_memory")
def largest_eight(fixed: bool) -> wb.Launch:
    return cuda("largest_eight", fixed, random(64, M // 2), zeros(M // 2), M // 2, dim=M // 2)


@case("small_grid")
def triton_eight_programs(fixed: bool) -> wb.Launch:
    arrays = random(16 * M), zeros(16 * M)
    return triton("persistent_scale", 4096 if fixed else 8, *arrays, 16 * M, BLOCK=2048)


@case("low_occupancy")
def rare_path(fixed: bool) -> wb.Launch:
    config = wb.Config(maxnreg=32 if fixed else None)
    return cuda("rare_path", False, random(16 * M), zeros(16 * M), 3, dim=16 * M, config=config)


@case("barrier")
def one_warp_fills_a_table(fixed: bool) -> wb.Launch:
    arrays = random(16 * M), zeros(16 * M)
    return cuda("one_warp_fills_a_table", fixed, *arrays, dim=16 * M, block_dim=512)


@case("tail_wave")
def a_wave_and_a_bit(fixed: bool) -> wb.Launch:
    blocks = 4 * multiprocessors() if fixed else 4 * multiprocessors() + 24
    return cuda("chunks", False, random(16 * M), zeros(16 * M), 16 * M, grid=blocks, block_dim=512)


@case("uncoalesced", "bank_conflicts")
def columns_through_a_tile(fixed: bool) -> wb.Launch:
    arrays, shape = (
        (random(4096, 4096), zeros(4096, 4096)),
        {"grid": (128, 128), "block_dim": (32, 8)},
    )
    return cuda("columns_through_a_tile", fixed, *arrays, 4096, **shape)


@case()
def healthy_sum_of_squares(_: bool) -> wb.Launch:
    return cuda(
        "sum_of_squares", False, random(128 * M), zeros(1), 32 * M, grid=8 * multiprocessors()
    )


@case()
def healthy_triton_add(_: bool) -> wb.Launch:
    arrays = random(32 * M), random(32 * M), zeros(32 * M)
    return triton("vector_add", 32 * M // 1024, *arrays, BLOCK=1024)


@case()
def healthy_potential(_: bool) -> wb.Launch:
    return cuda("potential", True, random(1024), random(2 * M), zeros(2 * M), dim=2 * M)
