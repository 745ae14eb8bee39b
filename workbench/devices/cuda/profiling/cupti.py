"""Calls CUPTI through ctypes. `counting_process` uses it too, so it imports nothing of ours.

Most functions take one struct, which starts with its own size. The layouts here are those of
CUPTI 12.6, which later versions still take, and a test holds them against the installed headers.
"""

import ctypes
import os
from functools import cache
from typing import Any

_TYPES: dict[str, Any] = {
    "": ctypes.c_uint64,
    "8": ctypes.c_uint8,
    "16": ctypes.c_uint16,
    "32": ctypes.c_uint32,
}
_FORCED = 1
_RANGE, _HOST = "pRangeProfilerObject", "pHostObject"
_IMAGE, _NAMES = "pCounterDataImage counterDataImageSize", "ppMetricNames numMetrics"
_RECORDS = "ctx numOfPatchedInstructionRecords numOfInstances"
_STREAM = "deviceId:32 contextId:32 streamId:32"
_COPY = f"kind:32 copyKind:8 srcKind:8 dstKind:8 flags:8 bytes start end {_STREAM}"

# Each function's fields, after the size and the reserved pointer. A field has 64 bits unless a
# number follows it. The size that CUPTI expects ends with the last field, or else at the bar.
PARAMETERS = {
    "ProfilerInitialize": "",
    "DeviceGetChipName": "deviceIndex pChipName",
    "ProfilerGetCounterAvailability": "ctx counterAvailabilityImageSize pCounterAvailabilityImage",
    "ProfilerHostInitialize": f"profilerType:32 pChipName pCounterAvailabilityImage {_HOST}",
    "ProfilerHostDeinitialize": _HOST,
    "ProfilerHostGetBaseMetrics": f"{_HOST} metricType:32 {_NAMES}",
    "ProfilerHostGetSubMetrics": f"{_HOST} metricType:32 pMetricName numOfSubmetrics ppSubMetrics",
    "ProfilerHostConfigAddMetrics": f"{_HOST} {_NAMES}",
    "ProfilerHostGetConfigImageSize": f"{_HOST} configImageSize",
    "ProfilerHostGetConfigImage": f"{_HOST} configImageSize pConfigImage",
    "ProfilerHostGetNumOfPasses": "configImageSize pConfigImage numOfPasses",
    "ProfilerHostEvaluateToGpuValues": f"{_HOST} {_IMAGE} rangeIndex {_NAMES} pMetricValues",
    "RangeProfilerEnable": f"ctx {_RANGE}",
    "RangeProfilerDisable": _RANGE,
    "RangeProfilerGetCounterDataSize": f"{_RANGE} pMetricNames numMetrics maxNumOfRanges "
    "maxNumRangeTreeNodes:32 counterDataSize",
    "RangeProfilerCounterDataImageInitialize": f"{_RANGE} counterDataSize pCounterData",
    "RangeProfilerSetConfig": f"{_RANGE} configSize pConfig counterDataImageSize pCounterDataImage "
    "range:32 replayMode:32 maxRangesPerPass numNestingLevels:16 minNestingLevel:16 passIndex "
    "targetNestingLevel:16",
    "RangeProfilerStart": _RANGE,
    "RangeProfilerPushRange": f"{_RANGE} pRangeName",
    "RangeProfilerPopRange": _RANGE,
    "RangeProfilerStop": f"{_RANGE} passIndex targetNestingLevel isAllPassSubmitted:8",
    "RangeProfilerDecodeData": f"{_RANGE} numOfRangeDropped",
    "RangeProfilerGetCounterDataInfo": f"{_IMAGE} numTotalRanges",
    "PCSamplingEnable": "ctx",
    "PCSamplingDisable": "ctx",
    "PCSamplingStart": "ctx",
    "PCSamplingStop": "ctx",
    "PCSamplingGetNumStallReasons": "ctx numStallReasons",
    "PCSamplingGetStallReasons": "ctx numStallReasons stallReasonIndex stallReasons",
    "PCSamplingSetConfigurationAttribute": "ctx numAttributes pPCSamplingConfigurationInfo",
    "PCSamplingGetData": "ctx pcSamplingData",
    "SassMetricsGetProperties": "pChipName pMetricName metricId metricName metricDescription",
    "SassMetricsSetConfig": "numOfMetricConfig pConfigs deviceIndex:32",
    "SassMetricsEnable": "ctx enableLazyPatching:8",
    "SassMetricsGetDataProperties": _RECORDS,
    "SassMetricsFlushData": f"{_RECORDS} | pMetricsData",
}
# The structs that those point to, by their names in the headers.
STRUCTS = {
    "PCSamplingPCData": "size cubinCrc pcOffset functionIndex:32 pad:32 functionName "
    "stallReasonCount stallReason correlationId:32",
    "PCSamplingData": "size collectNumPcs totalSamples droppedSamples totalNumPcs remainingNumPcs "
    "rangeId pPcData nonUsrKernelsTotalSamples hardwareBufferFull:8",
    "SassMetrics_Config": "metricId outputGranularity:8",
    "SassMetrics_Data": "structSize pPriv cubinCrc:32 functionIndex:32 functionName pcOffset:32 "
    "pInstanceValues",
    "CallbackData": "callbackSite:32 functionName functionParams functionReturnValue symbolName "
    "context contextUid:32 correlationData correlationId:32",
    "ResourceData": "context resourceHandle resourceDescriptor",
    "ModuleResourceData": "moduleId:32 cubinSize pCubin",
    # Only the start of each activity record, which its later versions keep.
    "ActivityMarker2": "kind:32 flags:32 timestamp id:32 objectKind:32 processId:32 threadId:32 "
    "streamId:32 pad:32 name",
    "ActivityMemcpy5": f"{_COPY} correlationId:32",
    "ActivityMemcpyPtoP4": f"{_COPY} srcDeviceId:32 srcContextId:32 dstDeviceId:32 dstContextId:32 "
    "correlationId:32",
    "ActivityMemset4": f"kind:32 value:32 bytes start end {_STREAM} correlationId:32",
    "ActivityKernel9": "kind:32 cacheConfig:8 sharedMemoryConfig:8 registersPerThread:16 "
    "partitionedGlobalCacheRequested:32 partitionedGlobalCacheExecuted:32 start end completed "
    f"{_STREAM} gridX:32 gridY:32 gridZ:32 blockX:32 blockY:32 blockZ:32 "
    "staticSharedMemory:32 dynamicSharedMemory:32 localMemoryPerThread:32 localMemoryTotal:32 "
    "correlationId:32 gridId name",
}


class CuptiError(Exception):
    """`code` is a CUptiResult."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


def _struct_type(name: str, fields: str) -> Any:
    parts = (each.partition(":") for each in fields.split() if each != "|")
    layout = [(field, _TYPES[bits]) for field, _, bits in parts]
    return type(name, (ctypes.Structure,), {"_fields_": layout})


@cache
def struct_type(name: str) -> Any:
    return _struct_type(name, STRUCTS[name])


@cache
def parameter_type(function: str) -> tuple[Any, int]:
    """Return the type of a function's struct, and the size that it must start with."""
    fields = f"structSize pPriv {PARAMETERS[function]}"
    made = _struct_type(function, fields)
    last = getattr(made, fields.partition("|")[0].split()[-1].partition(":")[0])
    return made, last.offset + last.size


def text_at(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace") if address else ""


def texts_at(address: int, count: int) -> list[str]:
    return [text_at(each) for each in (ctypes.c_uint64 * count).from_address(address)]


class Cupti:
    """The library at `path`. A process must never load two of them."""

    def __init__(self, path: str) -> None:
        self.path = path
        # CUPTI looks for these by name, and pip does not put them where it would find them.
        for name in ("libnvperf_host.so", "libnvperf_target.so"):
            if os.path.exists(beside := os.path.join(os.path.dirname(path), name)):
                ctypes.CDLL(beside)
        self._library = ctypes.CDLL(path)

    def has(self, function: str) -> bool:
        return hasattr(self._library, f"cupti{function}")

    def function(self, name: str) -> Any:
        return getattr(self._library, f"cupti{name}")

    def call(self, function: str, **fields: Any) -> Any:
        """Return the struct, with its outputs. A field takes an int, text or a ctypes object."""
        kind, size = parameter_type(function)
        struct, texts = kind(size), []
        for name, value in fields.items():
            if isinstance(value, str):
                texts.append(ctypes.create_string_buffer(value.encode()))
                value = texts[-1]
            address = value if isinstance(value, int) else ctypes.addressof(value)
            getattr(kind, name).__set__(struct, address)
        self.call_with(function, ctypes.byref(struct))
        return struct

    def call_with(self, function: str, *arguments: Any) -> None:
        if code := self.function(function)(*arguments):
            label = ctypes.c_char_p()
            self._library.cuptiGetResultString(code, ctypes.byref(label))
            raise CuptiError(code, f"cupti{function} gave {(label.value or b'an error').decode()}")

    def succeeds(self, function: str, *arguments: Any) -> bool:
        return not self.function(function)(*arguments)

    def flush(self) -> None:
        """Have it hand over every buffer of activity records, full or not."""
        self.succeeds("ActivityFlushAll", _FORCED)

    def now(self) -> int:
        self.call_with("GetTimestamp", ctypes.byref(now := ctypes.c_uint64()))
        return now.value

    def chip_name(self, index: int) -> str:
        self.call("ProfilerInitialize")
        return text_at(self.call("DeviceGetChipName", deviceIndex=index).pChipName)
