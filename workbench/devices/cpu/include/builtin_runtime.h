// The runtime's names that NVRTC has built in, and that structs and libraries share with host code.
#pragma once

#ifndef __WB_WHOLE_PROGRAM
enum cudaError {
    cudaSuccess = 0,
    cudaErrorInvalidValue = 1,
    cudaErrorMemoryAllocation = 2,
    cudaErrorNotSupported = 801,
    cudaErrorUnknown = 999
};
#endif
typedef cudaError cudaError_t;

enum cudaDeviceAttr : int;
enum cudaSharedMemConfig {
    cudaSharedMemBankSizeDefault,
    cudaSharedMemBankSizeFourByte,
    cudaSharedMemBankSizeEightByte
};

struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

#ifdef __CUDACC__
// A kernel that calls one of these is refused.
extern "C" __device__ void* __wb_unmodelled_malloc(size_t);
extern "C" __device__ void __wb_unmodelled_free(void*);
extern "C" __device__ unsigned __wb_unmodelled_a_test_for_constant_memory();
__WB void* malloc(size_t bytes) { return __wb_unmodelled_malloc(bytes); }
__WB void free(void* p) { __wb_unmodelled_free(p); }
__WB unsigned __isConstant(const void*) { return __wb_unmodelled_a_test_for_constant_memory(); }
__WB unsigned __isGridConstant(const void* p) { return __isConstant(p); }
#endif

#define __NV_SILENCE_DEPRECATION_BEGIN
#define __NV_SILENCE_DEPRECATION_END
