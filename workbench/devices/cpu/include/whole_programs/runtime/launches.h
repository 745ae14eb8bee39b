// Launches, kernels' attributes and occupancy.
#pragma once

// These are in start.c, since clang's code for <<<>>> calls them by name.
extern "C" unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0,
                                                void* stream = 0);
extern "C" cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** values,
                                        size_t shared = 0, cudaStream_t stream = 0);

template <class Kernel>
__WB_API(cudaLaunchKernel,
         (Kernel* kernel, dim3 grid, dim3 block, void** values, size_t shared = 0,
          cudaStream_t stream = 0),
         0, kernel, &grid, &block, values, shared, stream)
template <class Kernel>
__WB_API(cudaLaunchCooperativeKernel,
         (Kernel* kernel, dim3 grid, dim3 block, void** values, size_t shared = 0,
          cudaStream_t stream = 0),
         kernel, &grid, &block, values, shared, stream)

enum cudaLaunchAttributeID {
    cudaLaunchAttributeCooperative = 2,
    cudaLaunchAttributeClusterDimension = 4
};
union cudaLaunchAttributeValue { int cooperative; uint3 clusterDim; };
struct cudaLaunchAttribute { cudaLaunchAttributeID id; cudaLaunchAttributeValue val; };
struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute* attrs;
    unsigned numAttrs;
};

inline cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* c, const void* kernel,
                                       void** values) {
    const uint3* cluster = nullptr;
    int cooperative = 0;
    for (const cudaLaunchAttribute* each = c->attrs; each != c->attrs + c->numAttrs; ++each) {
        if (each->id == cudaLaunchAttributeCooperative) cooperative = each->val.cooperative;
        if (each->id == cudaLaunchAttributeClusterDimension) cluster = &each->val.clusterDim;
    }
    return __wb_call("cudaLaunchKernelExC", kernel, &c->gridDim, &c->blockDim, values,
                     c->dynamicSmemBytes, c->stream, cooperative, cluster);
}

template <class... Parameters, class... Values>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Values&&... values) {
    return [&](Parameters... converted) {
        void* addresses[] = {(void*)&converted..., nullptr};
        return cudaLaunchKernelExC(config, (const void*)kernel, addresses);
    }(values...);
}

enum cudaFuncAttribute {
    cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
    cudaFuncAttributePreferredSharedMemoryCarveout = 9,
    cudaFuncAttributeNonPortableClusterSizeAllowed = 14
};
enum cudaSharedCarveout {
    cudaSharedmemCarveoutDefault = -1,
    cudaSharedmemCarveoutMaxL1 = 0,
    cudaSharedmemCarveoutMaxShared = 100
};
struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
};

template <class Kernel>
__WB_API(cudaFuncSetAttribute, (Kernel* kernel, cudaFuncAttribute attribute, int value), kernel,
         attribute, value)
template <class Kernel>
__WB_API(cudaFuncGetAttributes, (cudaFuncAttributes* found, Kernel* kernel), found, kernel)
template <class Kernel> __WB_HINT(cudaFuncSetCacheConfig, (Kernel*, cudaFuncCache))
template <class Kernel>
__WB_API(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
         (int* blocks, Kernel* kernel, int threads, size_t shared), blocks, kernel, threads, shared)

// The largest block of those that keep the most threads on a multiprocessor.
template <class Kernel, class SharedBytes>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block, Kernel* kernel,
                                                           SharedBytes shared, int limit = 0) {
    cudaFuncAttributes attributes;
    if (cudaError_t error = cudaFuncGetAttributes(&attributes, kernel)) return error;
    if (limit <= 0 || limit > attributes.maxThreadsPerBlock) limit = attributes.maxThreadsPerBlock;
    int most = *grid = *block = 0;
    for (int threads = limit, blocks; threads > 0; threads = (threads - 1) / 32 * 32) {
        if (cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                &blocks, kernel, threads, shared(threads)))
            return error;
        if (blocks * threads <= most) continue;
        most = blocks * threads, *block = threads;
        *grid = blocks * __wb_attribute(cudaDevAttrMultiProcessorCount);
    }
    return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel* kernel,
                                               size_t shared = 0, int limit = 0) {
    auto fixed = [=](int) { return shared; };
    return cudaOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, kernel, fixed, limit);
}
