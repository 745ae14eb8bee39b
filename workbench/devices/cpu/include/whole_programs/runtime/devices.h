// The one device, which has an H100's limits.
#pragma once

// Each attribute's name, number and value.
#define __WB_ATTRIBUTES(X)                                                                         \
    X(MaxThreadsPerBlock, 1, 1024) X(MaxBlockDimX, 2, 1024) X(MaxBlockDimY, 3, 1024)               \
    X(MaxBlockDimZ, 4, 64) X(MaxGridDimX, 5, 2147483647) X(MaxGridDimY, 6, 65535)                  \
    X(MaxGridDimZ, 7, 65535) X(MaxSharedMemoryPerBlock, 8, 49152) X(TotalConstantMemory, 9, 65536) \
    X(WarpSize, 10, 32) X(MaxPitch, 11, 2147483647) X(MaxRegistersPerBlock, 12, 65536)             \
    X(ClockRate, 13, 1980000) X(TextureAlignment, 14, 512) X(GpuOverlap, 15, 1)                    \
    X(MultiProcessorCount, 16, 132) X(KernelExecTimeout, 17, 0) X(Integrated, 18, 0)               \
    X(CanMapHostMemory, 19, 1) X(ComputeMode, 20, 0) X(ConcurrentKernels, 31, 1)                   \
    X(EccEnabled, 32, 0) X(PciBusId, 33, 0) X(PciDeviceId, 34, 0) X(MemoryClockRate, 36, 2619000)  \
    X(GlobalMemoryBusWidth, 37, 5120) X(L2CacheSize, 38, 52428800)                                 \
    X(MaxThreadsPerMultiProcessor, 39, 2048) X(AsyncEngineCount, 40, 3)                            \
    X(UnifiedAddressing, 41, 1) X(PciDomainId, 50, 0) X(TexturePitchAlignment, 51, 32)             \
    X(ComputeCapabilityMajor, 75, 9) X(ComputeCapabilityMinor, 76, 0)                              \
    X(StreamPrioritiesSupported, 78, 1) X(MaxSharedMemoryPerMultiprocessor, 81, 233472)            \
    X(MaxRegistersPerMultiprocessor, 82, 65536) X(ManagedMemory, 83, 1) X(IsMultiGpuBoard, 84, 0)  \
    X(HostNativeAtomicSupported, 86, 0) X(SingleToDoublePrecisionPerfRatio, 87, 2)                 \
    X(PageableMemoryAccess, 88, 0) X(ConcurrentManagedAccess, 89, 1)                               \
    X(ComputePreemptionSupported, 90, 1) X(CooperativeLaunch, 95, 1)                               \
    X(MaxSharedMemoryPerBlockOptin, 97, 232448) X(HostRegisterSupported, 99, 1)                    \
    X(MaxBlocksPerMultiprocessor, 106, 32) X(MaxPersistingL2CacheSize, 108, 32768000)              \
    X(MaxAccessPolicyWindowSize, 109, 134217728) X(ReservedSharedMemoryPerBlock, 111, 1024)        \
    X(MemoryPoolsSupported, 115, 1) X(ClusterLaunch, 120, 1) X(SurfaceAlignment, 30, 512)          \
    X(TccDriver, 35, 0) X(CooperativeMultiDeviceLaunch, 96, 0)

#define __WB_ATTRIBUTE_NAME(name, number, value) cudaDevAttr##name = number,
enum cudaDeviceAttr : int { __WB_ATTRIBUTES(__WB_ATTRIBUTE_NAME) };

constexpr int __wb_attribute(cudaDeviceAttr attribute) {
#define __WB_ATTRIBUTE_VALUE(name, number, value) attribute == number ? value:
    return __WB_ATTRIBUTES(__WB_ATTRIBUTE_VALUE) -1;
}

// Each property that is an attribute too. Those that CUDA 13 dropped stay, since courses use them.
#define __WB_PROPERTIES(X)                                                                         \
    X(int, major, ComputeCapabilityMajor) X(int, minor, ComputeCapabilityMinor)                    \
    X(size_t, sharedMemPerBlock, MaxSharedMemoryPerBlock) X(int, warpSize, WarpSize)               \
    X(int, regsPerBlock, MaxRegistersPerBlock) X(size_t, memPitch, MaxPitch)                       \
    X(int, maxThreadsPerBlock, MaxThreadsPerBlock) X(int, clockRate, ClockRate)                    \
    X(size_t, totalConstMem, TotalConstantMemory) X(size_t, textureAlignment, TextureAlignment)    \
    X(size_t, texturePitchAlignment, TexturePitchAlignment) X(int, deviceOverlap, GpuOverlap)      \
    X(int, multiProcessorCount, MultiProcessorCount) X(int, integrated, Integrated)                \
    X(int, kernelExecTimeoutEnabled, KernelExecTimeout) X(int, computeMode, ComputeMode)           \
    X(int, canMapHostMemory, CanMapHostMemory) X(int, concurrentKernels, ConcurrentKernels)        \
    X(int, ECCEnabled, EccEnabled) X(int, pciBusID, PciBusId) X(int, pciDeviceID, PciDeviceId)     \
    X(int, pciDomainID, PciDomainId) X(int, asyncEngineCount, AsyncEngineCount)                    \
    X(int, unifiedAddressing, UnifiedAddressing) X(int, memoryClockRate, MemoryClockRate)          \
    X(int, memoryBusWidth, GlobalMemoryBusWidth) X(int, l2CacheSize, L2CacheSize)                  \
    X(int, persistingL2CacheMaxSize, MaxPersistingL2CacheSize)                                     \
    X(int, maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)                               \
    X(int, streamPrioritiesSupported, StreamPrioritiesSupported)                                   \
    X(size_t, sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)                        \
    X(int, regsPerMultiprocessor, MaxRegistersPerMultiprocessor)                                   \
    X(int, managedMemory, ManagedMemory) X(int, isMultiGpuBoard, IsMultiGpuBoard)                  \
    X(int, hostNativeAtomicSupported, HostNativeAtomicSupported)                                   \
    X(int, pageableMemoryAccess, PageableMemoryAccess)                                             \
    X(int, concurrentManagedAccess, ConcurrentManagedAccess)                                       \
    X(int, computePreemptionSupported, ComputePreemptionSupported)                                 \
    X(int, cooperativeLaunch, CooperativeLaunch) X(int, clusterLaunch, ClusterLaunch)              \
    X(size_t, sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin)                                \
    X(int, maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor)                                 \
    X(int, accessPolicyMaxWindowSize, MaxAccessPolicyWindowSize)                                   \
    X(size_t, reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock)                             \
    X(int, hostRegisterSupported, HostRegisterSupported)                                           \
    X(int, cooperativeMultiDeviceLaunch, CooperativeMultiDeviceLaunch)                             \
    X(size_t, surfaceAlignment, SurfaceAlignment) X(int, tccDriver, TccDriver)                     \
    X(int, memoryPoolsSupported, MemoryPoolsSupported)

struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem;
    int maxThreadsDim[3], maxGridSize[3], maxTexture1D, maxTexture2D[2], maxTexture3D[3];
    int maxTexture1DLayered[2], maxTexture2DLayered[3];
#define __WB_PROPERTY_MEMBER(type, member, attribute) type member;
    __WB_PROPERTIES(__WB_PROPERTY_MEMBER)
};

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    size_t memory;
    if (cudaError_t error = __wb_call("cudaGetDeviceProperties", properties, device, &memory))
        return error;
#define __WB_PROPERTY_VALUE(type, member, attribute) __wb_attribute(cudaDevAttr##attribute),
    *properties = {"CPU emulator", memory, {1024, 1024, 64}, {2147483647, 65535, 65535}, 131072,
                   {131072, 65536}, {16384, 16384, 16384}, {32768, 2048}, {32768, 32768, 2048},
                   __WB_PROPERTIES(__WB_PROPERTY_VALUE)};
    return cudaSuccess;
}

enum cudaComputeMode {
    cudaComputeModeDefault,
    cudaComputeModeExclusive,
    cudaComputeModeProhibited,
    cudaComputeModeExclusiveProcess
};
enum cudaLimit {
    cudaLimitStackSize,
    cudaLimitPrintfFifoSize,
    cudaLimitMallocHeapSize,
    cudaLimitMaxL2FetchGranularity = 5,
    cudaLimitPersistingL2CacheSize
};
enum cudaFuncCache {
    cudaFuncCachePreferNone,
    cudaFuncCachePreferShared,
    cudaFuncCachePreferL1,
    cudaFuncCachePreferEqual
};

#define cudaCpuDeviceId (-1)
#define cudaDeviceScheduleAuto 0
#define cudaDeviceScheduleSpin 1
#define cudaDeviceScheduleYield 2
#define cudaDeviceScheduleBlockingSync 4
#define cudaDeviceBlockingSync 4
#define cudaDeviceMapHost 8

__WB_API(cudaGetDeviceCount, (int* count), count)
__WB_API(cudaGetDevice, (int* device), device)
__WB_API(cudaSetDevice, (int device), device)
__WB_API(cudaDeviceGetAttribute, (int* value, cudaDeviceAttr attribute, int device), value,
         __wb_attribute(attribute), device)
__WB_API(cudaDeviceCanAccessPeer, (int* can, int device, int peer), can, device, peer)
__WB_API(cudaDeviceSynchronize, ())
__WB_API(cudaDeviceReset, ())
__WB_API(cudaDeviceSetLimit, (cudaLimit limit, size_t value), limit, value)
__WB_API(cudaDeviceGetLimit, (size_t* value, cudaLimit limit), value, limit)
__WB_HINT(cudaSetDeviceFlags, (unsigned))
__WB_HINT(cudaDeviceSetCacheConfig, (cudaFuncCache))
__WB_HINT(cudaDeviceSetSharedMemConfig, (cudaSharedMemConfig))
__WB_HINT(cudaCtxResetPersistingL2Cache, ())
__WB_HINT(cudaProfilerStart, ())
__WB_HINT(cudaProfilerStop, ())

inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
inline cudaError_t cudaRuntimeGetVersion(int* version) {
    return *version = CUDART_VERSION, cudaSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) {
    return cudaGetDevice(device);
}
