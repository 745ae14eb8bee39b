// CUDA's runtime API for the CPU device. Each call is sent to the function of that name in
// programs/cpu/api/.
#pragma once
#pragma clang system_header

#ifndef __cplusplus
#error "The CPU device has CUDA's runtime API only for C++. Rename this file to .cpp or .cu."
#else

// NVIDIA's samples look for these.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__

#include <stddef.h>

#include <cuda_errors.h>

#ifndef __CUDACC__
#define __WB_WHOLE_PROGRAM
#define __WB inline
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define CUDART_VERSION 13000
#include <builtin_vectors.h>
#include <builtin_runtime.h>
#endif

#define CUDART_CB
#define CUDARTAPI

// cuRAND's headers need this.
enum libraryPropertyType { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL };

extern "C" unsigned long __wb_send(const char* name, const unsigned long* words, size_t count);

// With no lines of its own, a call that is inlined has the user's.
#define __WB_CALL inline __attribute__((nodebug)) cudaError_t

template <class... Words> __WB_CALL __wb_call(const char* name, Words... words) {
    const unsigned long all[] = {(unsigned long)words..., 0};
    return (cudaError_t)__wb_send(name, all, sizeof...(words));
}

// Declares a function by its parameters, and the integers and pointers that are sent for them.
#define __WB_API(name, parameters, ...) \
    __WB_CALL name parameters { return __wb_call(#name, ##__VA_ARGS__); }
// This one changes nothing on the CPU device, and only gives the error of an earlier fault.
#define __WB_HINT(name, parameters) __WB_CALL name parameters { return __wb_call("hint"); }

__WB_API(cudaGetLastError, ())
__WB_API(cudaPeekAtLastError, ())

#include <runtime/devices.h>
#include <runtime/memory.h>
#include <runtime/streams.h>
#include <runtime/launches.h>
#include <runtime/graphs.h>
#include <runtime/textures.h>
#endif
