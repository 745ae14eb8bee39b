// Included ahead of both sides of a program's .cu files.
#pragma once
#pragma clang system_header

#include <initializer_list>

#define __WB_WHOLE_PROGRAM
#define __WB inline __attribute__((device, always_inline, nodebug))
#pragma clang force_cuda_host_device begin
#include <builtin_vectors.h>
#pragma clang force_cuda_host_device end

// The device's prelude hides these, as NVRTC does, but the system's headers need them.
#pragma push_macro("__clang__")
#pragma push_macro("__GNUC__")
#pragma push_macro("__linux__")
#pragma push_macro("__linux")
#pragma push_macro("__unix__")
#pragma push_macro("__x86_64__")
#pragma push_macro("__CUDA__")
#include <cuda_errors.h>
#include <prelude.h>
// Its folder is not searched, since the math.h there would hide the real one.
#include "../../../compiling/include/mixed_math.h"
#pragma pop_macro("__clang__")
#pragma pop_macro("__GNUC__")
#pragma pop_macro("__linux__")
#pragma pop_macro("__linux")
#pragma pop_macro("__unix__")
#pragma pop_macro("__x86_64__")
#pragma pop_macro("__CUDA__")
#undef __CUDACC_RTC__
#define __NVCC__ 1

// start.c knows a managed variable by its section.
#ifndef __CUDA_ARCH__
#undef __managed__
#define __managed__ __device__ __attribute__((section("wb_managed")))
#endif

// nvcc brings these along, and programs rely on it.
#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>
#include <utility>

#include <cuda_runtime.h>

extern "C" __WB void __assert_fail(const char*, const char*, unsigned, const char*) noexcept {
    __wb_assertion_failed();
}

// CUDA's math that the C library lacks. A template gives way to the program's own function.
// What math.h declares is in host_math.c.
#define __WB_HOST template <__wb_builtin* = nullptr> inline __host__
#define __WB_HOST_MIN_MAX(Result, T, U)                                                    \
    __WB_HOST Result min(T a, U b) { return (Result)b < (Result)a || a != a ? b : a; } \
    __WB_HOST Result max(T a, U b) { return (Result)a < (Result)b || a != a ? b : a; }
#define __WB_HOST_MIXED(T, Wider)                                           \
    __WB_HOST_MIN_MAX(T, T, T) __WB_HOST_MIN_MAX(Wider, Wider, Wider) \
    __WB_HOST_MIN_MAX(Wider, T, Wider) __WB_HOST_MIN_MAX(Wider, Wider, T)
__WB_HOST_MIXED(int, unsigned)
__WB_HOST_MIXED(long, unsigned long)
__WB_HOST_MIXED(long long, unsigned long long)
__WB_HOST_MIXED(float, double)
__WB_HOST float rsqrt(float x) { return 1 / sqrt((double)x); }
__WB_HOST double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
__WB_HOST float normcdff(float x) { return normcdf((double)x); }
