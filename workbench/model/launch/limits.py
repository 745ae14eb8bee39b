"""What a device allows."""

from __future__ import annotations

from dataclasses import dataclass

from workbench.model.launch.bounds import Dim3

DEFAULT_SHARED_MEM = 48 * 1024


@dataclass(frozen=True)
class Limits:
    """A device's limits. Sizes are in bytes; `max_shared_mem` is static plus dynamic, per block.

    `multiprocessors` is None on the CPU device, which has none.
    """

    max_shared_mem: int
    max_cluster_size: int
    max_threads_per_block: int = 1024
    max_block: Dim3 = (1024, 1024, 64)
    max_grid: Dim3 = (2**31 - 1, 65535, 65535)
    max_packet_size: int = 32764
    multiprocessors: int | None = None
