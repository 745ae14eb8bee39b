// What NVRTC has built in, for the CPU device. Included ahead of every source.
// __wb_* functions are in runtime/scheduler.c, and __wb_libm_* ones in the host's C library.
#pragma once
#pragma clang system_header

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
// clang emits nothing for its own cluster_dims attribute.
#define __cluster_dims__(...) __attribute__((annotate("wb.cluster", ##__VA_ARGS__)))
#define NULL __null

// With no debug information of its own, inlined code reports the user's line.
#define __WB inline __device__ __attribute__((always_inline, nodebug))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

#include "builtin_vectors.h"

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

extern "C" __device__ int printf(const char*, ...);
extern "C" __device__ void __wb_assertion_failed();
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : __wb_assertion_failed())
#endif
__WB void __trap() { __builtin_trap(); }

__WB void* memcpy(void* to, const void* from, size_t n) { return __builtin_memcpy(to, from, n); }
__WB void* memset(void* to, int byte, size_t n) { return __builtin_memset(to, byte, n); }
template <class T> __WB T __ldg(const T* p) { return *p; }
template <class T> __WB T __ldcs(const T* p) { return *p; }

#include "builtin_math.h"
#include "builtin_threads.h"
