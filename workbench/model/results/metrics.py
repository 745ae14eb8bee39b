"""The metrics that every profile collects, by Nsight Compute's names."""

from __future__ import annotations

from collections.abc import Container

ELAPSED, ACTIVE = ".avg.pct_of_peak_sustained_elapsed", ".avg.pct_of_peak_sustained_active"

TIME = "gpu__time_duration.sum"
CYCLES, ACTIVE_CYCLES = "sm__cycles_elapsed.max", "sm__cycles_active.avg"
MOST_ACTIVE_CYCLES, CLOCK = "sm__cycles_active.max", "sm__cycles_elapsed.avg.per_second"
COMPUTE, MEMORY = "sm__throughput" + ELAPSED, "gpu__compute_memory_throughput" + ELAPSED
OCCUPANCY = "sm__warps_active" + ACTIVE
INSTRUCTIONS = "smsp__inst_executed.sum"
ACTIVE_LANES = "smsp__thread_inst_executed_per_inst_executed.ratio"
L1_HITS, L2_HITS = "l1tex__t_sector_hit_rate.pct", "lts__t_sector_hit_rate.pct"
# Blackwell's consumer GPUs have the second name of each.
DRAM_READ = "dram__bytes_read.sum", "dram__bytes_op_read.sum"
DRAM_WRITTEN = "dram__bytes_write.sum", "dram__bytes_op_write.sum"
L2_READ, L2_WRITTEN = "l1tex__m_xbar2l1tex_read_bytes.sum", "l1tex__m_l1tex2xbar_write_bytes.sum"
DRAM_WIDTH, DRAM_CLOCK = "dram__bytes.sum.peak_sustained", "dram__cycles_elapsed.avg.per_second"
BUSIEST_ATOMICS = "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"

# What the launch itself says, with no counter.
GRID, BLOCK, REGISTERS = "launch__grid_size", "launch__block_size", "launch__registers_per_thread"
STATIC_SHARED = "launch__shared_mem_per_block_static"
DYNAMIC_SHARED = "launch__shared_mem_per_block_dynamic"
MULTIPROCESSORS, WAVES = "launch__sm_count", "launch__waves_per_multiprocessor"
OF_THE_LAUNCH = GRID, BLOCK, REGISTERS, STATIC_SHARED, DYNAMIC_SHARED, MULTIPROCESSORS, WAVES

# Each part of a GPU that can limit a kernel, and the metric for how busy it is.
MEMORY_UNITS = {
    "DRAM": "gpu__dram_throughput",
    "L2 cache": "lts__throughput",
    "L1 cache and shared memory": "l1tex__throughput",
}
COMPUTE_UNITS = {
    "instruction issue": "sm__issue_active",
    "float32 pipe": "sm__pipe_fma_cycles_active",
    "float64 pipe": "sm__pipe_fp64_cycles_active",
    "integer pipe": "sm__pipe_alu_cycles_active",
    "tensor cores": "sm__pipe_tensor_cycles_active",
    "special function pipe": "sm__inst_executed_pipe_xu",
    "load and store pipe": "sm__inst_executed_pipe_lsu",
}

# How a warp spends its time, in Nsight Compute's words and in plain ones.
STALLS = {
    "long_scoreboard": "waiting for global or local memory",
    "short_scoreboard": "waiting for shared memory or a special function",
    "lg_throttle": "queueing for global or local memory",
    "mio_throttle": "queueing for shared memory or a special function",
    "tex_throttle": "queueing for textures",
    "math_pipe_throttle": "queueing for an arithmetic pipe",
    "barrier": "waiting at a barrier",
    "membar": "waiting at a memory fence",
    "gmma": "waiting for tensor cores",
    "wait": "waiting for the previous instruction",
    "not_selected": "ready while another warp issues",
    "selected": "issuing an instruction",
    "branch_resolving": "waiting for a branch's target",
    "no_instruction": "waiting for an instruction to be fetched",
    "imc_miss": "waiting for constant memory",
    "dispatch_stall": "waiting for a register port",
    "drain": "waiting for their stores before they exit",
    "sleeping": "sleeping or yielding",
    "misc": "waiting for another reason",
}
# For each type, the letter of its add, multiply and multiply-add instructions.
FLOAT_TYPES = {"float32": "f", "float64": "d", "float16": "h"}
FLOAT_OPS = "add", "mul", "fma"
TENSOR_TYPES = {
    "float16": ("fp16", "fp16_dst_fp32", "fp16_dst_fp16", "fp16_bf16_tf32_dst_fp32"),
    "bfloat16": ("bf16_dst_fp32",),
    "TF32": ("tf32_dst_fp32",),
    "float8": ("fp8", "fp8_dst_fp32", "fp4_fp6_fp8_dst_fp32"),
    "int8": ("int8",),
    "float64": ("fp64",),
}


def stall(reason: str) -> str:
    return f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"


def requests(space: str, operation: str) -> str:
    return f"l1tex__t_requests_pipe_lsu_mem_{space}_op_{operation}.sum"


def sectors(space: str, operation: str) -> str:
    return f"l1tex__t_sectors_pipe_lsu_mem_{space}_op_{operation}.sum"


def is_complete(names: Container[str]) -> bool:
    """Tell whether these come from a full run, which has the counters behind most causes."""
    return sectors("global", "ld") in names


def bytes_per_sector(operation: str) -> str:
    return f"smsp__sass_average_data_bytes_per_sector_mem_global_op_{operation}.ratio"


def wavefronts(operation: str) -> str:
    return f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{operation}.sum"


def conflicts(operation: str) -> str:
    return f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{operation}.sum"


def float_operations(letter: str, operation: str) -> str:
    return f"smsp__sass_thread_inst_executed_op_{letter}{operation}_pred_on.sum"


def float_peak(letter: str) -> str:
    return f"sm__sass_thread_inst_executed_op_{letter}fma_pred_on.sum.peak_sustained"


def tensor_operations(suffix: str) -> str:
    return f"sm__ops_path_tensor_src_{suffix}.sum"


def tensor_peak(suffix: str) -> str:
    return tensor_operations(suffix) + ".peak_sustained"


_UNITS = (*MEMORY_UNITS.values(), *COMPUTE_UNITS.values())
_TENSOR_SUFFIXES = [each for suffixes in TENSOR_TYPES.values() for each in suffixes]

# A GPU is asked only for those that it has.
COLLECTED = (
    *(TIME, CYCLES, ACTIVE_CYCLES, COMPUTE, MEMORY, OCCUPANCY),
    *(INSTRUCTIONS, ACTIVE_LANES, L1_HITS, L2_HITS, BUSIEST_ATOMICS, MOST_ACTIVE_CYCLES, CLOCK),
    *(*DRAM_READ, *DRAM_WRITTEN, L2_READ, L2_WRITTEN, DRAM_WIDTH, DRAM_CLOCK),
    *(unit + ELAPSED for unit in _UNITS),
    *map(stall, STALLS),
    *(name("global", op) for name in (requests, sectors) for op in ("ld", "st", "atom", "red")),
    *(name("local", op) for name in (requests, sectors) for op in ("ld", "st")),
    *map(bytes_per_sector, ("ld", "st")),
    *(name(op) for name in (wavefronts, conflicts) for op in ("ld", "st", "atom")),
    *(float_operations(x, op) for x in FLOAT_TYPES.values() for op in FLOAT_OPS),
    *map(float_peak, FLOAT_TYPES.values()),
    *map(tensor_peak, _TENSOR_SUFFIXES),
)
# These take six more passes, so they are only for kernels that turn out to use tensor cores.
TENSOR_OPERATIONS = tuple(map(tensor_operations, _TENSOR_SUFFIXES))
