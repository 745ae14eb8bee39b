"""Memory with unmapped addresses on both sides, so that a kernel that needs more of it faults."""

from __future__ import annotations

from cuda.bindings import driver

from workbench.devices.cuda.context import Context
from workbench.model.launch.buffer import Buffer
from workbench.support.numbers import round_up

# Pools round sizes up to this, and some kernels read that far.
_STEP = 512
_MARGIN, _UNMAPPED = 4096, 1 << 30


def allocate(context: Context, size: int, like: int) -> tuple[Buffer, Buffer]:
    """Pages have some MiB. So the memory ends where its last page does, after a margin."""
    check, action = context.check, f"allocate {size:,} bytes"
    properties, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    for location in (properties.location, access.location):
        location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        location.id = context.index
    least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    used = _MARGIN + round_up(like % _STEP + size, _STEP)
    with context.current():
        mapped = round_up(
            used, check(driver.cuMemGetAllocationGranularity(properties, least), action)
        )
        start = int(check(driver.cuMemAddressReserve(mapped + 2 * _UNMAPPED, 0, 0, 0), action))
        start += _UNMAPPED
        memory = check(driver.cuMemCreate(mapped, properties, 0), action)
        check(driver.cuMemMap(start, mapped, 0, memory, 0), action)
        check(driver.cuMemSetAccess(start, mapped, [access], 1), action)
    whole = Buffer.of_bytes(memory, f"cuda:{context.index}", start + mapped - used, used)
    return whole.part(_MARGIN + like % _STEP, size), whole
