"""The program that counts what each instruction of one launch does, with CUPTI's SASS metrics.

CUPTI gives those only for the first kernel that a process asks about, so each launch gets a process
of its own. It uses ctypes and imports nothing of ours, to start quickly.
"""

import ctypes
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.devices.cuda.profiling.cupti import Cupti, struct_type
    from workbench.subprocesses.child_side import Parent
else:
    from cupti import Cupti, struct_type

# In the order of `InstructionCounts`.
METRICS = (
    "inst_executed",
    "thread_inst_executed_pred_on",
    "sectors_mem_global",
    "sectors_mem_global_ideal",
    "l1tex_pipe_lsu_wavefronts_mem_shared",
    "l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
)
_MAX_DYNAMIC_SHARED, _NON_PORTABLE_CLUSTERS, _COOPERATIVE, _CLUSTER = 8, 14, 2, 4


class _IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_uint8 * 64),)


class _LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint64), ("value", ctypes.c_uint32 * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("shape", ctypes.c_uint32 * 7),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("count", ctypes.c_uint32),
    )


class _Driver:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self._library, name)(*arguments):
            text = ctypes.c_char_p()
            self._library.cuGetErrorName(code, ctypes.byref(text))
            raise RuntimeError(f"{name} gave {(text.value or b'an error').decode()}")

    def get(self, name: str, *arguments: Any) -> ctypes.c_void_p:
        """Return what a function writes through its first parameter."""
        self.call(name, ctypes.byref(result := ctypes.c_void_p()), *arguments)
        return result


def serve(parent: "Parent", driver_library: str, cupti_library: str, index: int) -> None:
    """The first message allows it to use the GPU, and the second is the launch."""
    # Even an endless kernel must not outlive the parent.
    parent.watch()
    driver, cupti = _Driver(driver_library), Cupti(cupti_library)
    driver.call("cuInit", 0)
    chip = cupti.chip_name(index)
    parent.receive()
    context = driver.get("cuDevicePrimaryCtxRetain", index)
    driver.call("cuCtxSetCurrent", context)
    ids = [
        cupti.call("SassMetricsGetProperties", pChipName=chip, pMetricName=name).metricId
        for name in (f"smsp__sass_{each}" for each in METRICS)
    ]
    configs = (struct_type("SassMetrics_Config") * len(ids))(*((each, 0) for each in ids))
    cupti.call(
        "SassMetricsSetConfig", numOfMetricConfig=len(ids), pConfigs=configs, deviceIndex=index
    )
    launch = parent.receive()
    function, packet = _loaded(driver, launch)
    cupti.call("SassMetricsEnable", ctx=context.value, enableLazyPatching=1)
    _run(driver, launch, function, packet)
    parent.send(_counts(cupti, context.value or 0, ids))


def _loaded(driver: _Driver, launch: dict[str, Any]) -> tuple[ctypes.c_void_p, bytearray]:
    """Return the kernel, and its packet with the addresses that this process has for the arrays."""
    handle = _IpcHandle.from_buffer_copy(launch["memory"])
    base = driver.get("cuIpcOpenMemHandle_v2", handle, 1).value or 0
    module, packet = driver.get("cuModuleLoadData", launch["image"]), bytearray(launch["packet"])
    for slot, place in launch["pointers"]:
        packet[slot : slot + 8] = (base + place).to_bytes(8, "little")
    for symbol, place, size in launch["variables"]:
        variable = driver.get("cuModuleGetGlobal_v2", None, module, symbol.encode())
        # After a copy within the GPU, CUPTI would count nothing.
        value, length = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
        driver.call("cuMemcpyDtoH_v2", value, ctypes.c_void_p(base + place), length)
        driver.call("cuMemcpyHtoD_v2", variable, value, length)
    return driver.get("cuModuleGetFunction", module, launch["symbol"].encode()), packet


def _run(
    driver: _Driver, launch: dict[str, Any], function: ctypes.c_void_p, packet: bytearray
) -> None:
    driver.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED, launch["shape"][-1])
    if launch["large_cluster"]:
        driver.call("cuFuncSetAttribute", function, _NON_PORTABLE_CLUSTERS, 1)
    wanted: list[Any] = [(_CLUSTER, launch["cluster"])] if launch["cluster"] else []
    wanted += [(_COOPERATIVE, (1,))] if launch["cooperative"] else []
    attributes = (_LaunchAttribute * len(wanted))(*wanted)
    config = _LaunchConfig(launch["shape"], None, ctypes.addressof(attributes), len(wanted))
    memory = (ctypes.c_char * len(packet)).from_buffer(packet)
    slots = [ctypes.addressof(memory) + offset for offset in launch["offsets"]]
    parameters = (ctypes.c_void_p * len(slots))(*slots)
    driver.call("cuLaunchKernelEx", ctypes.byref(config), function, parameters, None)
    driver.call("cuCtxSynchronize")


def _counts(cupti: Cupti, context: int, ids: list[int]) -> dict[int, list[int]]:
    """Return each metric's value, by the instruction's offset."""
    sizes = cupti.call("SassMetricsGetDataProperties", ctx=context)
    count, width = sizes.numOfPatchedInstructionRecords, sizes.numOfInstances
    if not (count and width):
        raise RuntimeError("CUPTI counted nothing")
    kind = struct_type("SassMetrics_Data")
    records, values = (kind * count)(), (ctypes.c_uint64 * (2 * width) * count)()
    for record, own in zip(records, values, strict=True):
        record.structSize, record.pInstanceValues = ctypes.sizeof(kind), ctypes.addressof(own)
    cupti.call(
        "SassMetricsFlushData",
        ctx=context,
        numOfPatchedInstructionRecords=count,
        numOfInstances=width,
        pMetricsData=records,
    )
    found: dict[int, list[int]] = {}
    for record, own in zip(records, values, strict=True):
        totals = found.setdefault(record.pcOffset, [0] * len(ids))
        for metric, value in zip(own[::2], own[1::2], strict=True):
            if metric in ids:
                totals[ids.index(metric)] += value
    return found
