// What NVRTC has built in, for the CPU device. Included ahead of every source.
// __wb_* functions are in runtime/*.c, and __wb_libm_* ones in the host's C library.
#pragma once
#pragma clang system_header

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define __CUDACC_VER_BUILD__ 0
#define __CUDA_API_VER_MAJOR__ 13
#define __CUDA_API_VER_MINOR__ 0
#define CUDART_VERSION 13000
// NVRTC has none of these, and a source must take the same branches as it does there.
#undef __clang__
#undef __GNUC__
#undef __linux__
#undef __linux
#undef __unix__
#undef __x86_64__
#undef __CUDA__
#undef __NVPTX__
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

// There are no caches to give hints to.
#define __WB_LOAD(name) template <class T> __WB T name(const T* p) { return *p; }
#define __WB_STORE(name) template <class T, class U> __WB void name(T* p, U value) { *p = value; }
__WB_LOAD(__ldg) __WB_LOAD(__ldca) __WB_LOAD(__ldcg) __WB_LOAD(__ldcs) __WB_LOAD(__ldlu)
__WB_LOAD(__ldcv) __WB_STORE(__stwb) __WB_STORE(__stcg) __WB_STORE(__stcs) __WB_STORE(__stwt)

// A pointer's top bits are its page, as in runtime/machine.h.
__WB unsigned __isLocal(const void* p) { return (size_t)p >> 58 == 4; }
__WB unsigned __isShared(const void* p) { return (size_t)p >> 58 == 3; }
__WB unsigned __isClusterShared(const void* p) { return __isShared(p) || (size_t)p >> 58 >= 16; }
__WB unsigned __isGlobal(const void* p) { return (size_t)p >> 58 < 3; }

inline __device__ void* operator new(size_t, void* place) noexcept { return place; }

// A whole program has its own, and CUDA's full list of errors.
#ifndef __WB_WHOLE_PROGRAM
namespace std {
template <class T> class initializer_list {
    const T* first = nullptr;
    size_t length = 0;

  public:
    using value_type = T;
    __WB constexpr initializer_list() {}
    __WB constexpr size_t size() const { return length; }
    __WB constexpr const T* begin() const { return first; }
    __WB constexpr const T* end() const { return first + length; }
};
}  // namespace std
#endif

#include "builtin_runtime.h"
#include "builtin_math.h"
#include "builtin_threads.h"
#include "builtin_atomics.h"
#include "builtin_machine.h"
#include "builtin_textures.h"
