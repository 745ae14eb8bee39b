// Allocations, copies and fills.
#pragma once

enum cudaMemcpyKind {
    cudaMemcpyHostToHost,
    cudaMemcpyHostToDevice,
    cudaMemcpyDeviceToHost,
    cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault
};
enum cudaMemoryType {
    cudaMemoryTypeUnregistered,
    cudaMemoryTypeHost,
    cudaMemoryTypeDevice,
    cudaMemoryTypeManaged
};
enum cudaMemoryAdvise {
    cudaMemAdviseSetReadMostly = 1,
    cudaMemAdviseUnsetReadMostly,
    cudaMemAdviseSetPreferredLocation,
    cudaMemAdviseUnsetPreferredLocation,
    cudaMemAdviseSetAccessedBy,
    cudaMemAdviseUnsetAccessedBy
};
enum cudaMemLocationType {
    cudaMemLocationTypeInvalid,
    cudaMemLocationTypeDevice,
    cudaMemLocationTypeHost
};
struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaPointerAttributes {
    cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
};

#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4

// These take the address of any type of pointer.
#define __WB_ALLOCATES(name, parameters, ...)                  \
    __WB_API(name, (void** p, __WB_EACH parameters), p, __VA_ARGS__) \
    template <class T> __WB_API(name, (T** p, __WB_EACH parameters), p, __VA_ARGS__)
#define __WB_EACH(...) __VA_ARGS__

__WB_ALLOCATES(cudaMalloc, (size_t size), size)
__WB_ALLOCATES(cudaMallocAsync, (size_t size, cudaStream_t stream), size, stream)
__WB_ALLOCATES(cudaMallocManaged, (size_t size, unsigned = cudaMemAttachGlobal), size)
__WB_ALLOCATES(cudaMallocHost, (size_t size, unsigned = 0), size)
__WB_ALLOCATES(cudaHostAlloc, (size_t size, unsigned), size)
__WB_ALLOCATES(cudaMallocPitch, (size_t* pitch, size_t width, size_t height), pitch, width, height)
__WB_ALLOCATES(cudaHostGetDevicePointer, (void* host, unsigned), host)
__WB_API(cudaFree, (void* p), p)
__WB_API(cudaFreeAsync, (void* p, cudaStream_t stream), p, stream)
__WB_API(cudaFreeHost, (void* p), p)
__WB_API(cudaHostRegister, (void* p, size_t size, unsigned), p, size)
__WB_API(cudaHostUnregister, (void* p), p)
__WB_API(cudaMemGetInfo, (size_t* free, size_t* total), free, total)
__WB_API(cudaPointerGetAttributes, (cudaPointerAttributes* found, const void* p), found, p)

// The forms with a device's number are CUDA 12's.
__WB_HINT(cudaMemPrefetchAsync, (const void*, size_t, int, cudaStream_t = 0))
__WB_HINT(cudaMemPrefetchAsync, (const void*, size_t, cudaMemLocation, unsigned, cudaStream_t = 0))
__WB_HINT(cudaMemAdvise, (const void*, size_t, cudaMemoryAdvise, int))
__WB_HINT(cudaMemAdvise, (const void*, size_t, cudaMemoryAdvise, cudaMemLocation))
__WB_HINT(cudaStreamAttachMemAsync, (cudaStream_t, const void*, size_t = 0, unsigned = 0))

// A copy also sends how many bytes the host has at a pointer, where the compiler or malloc knows.
extern "C" size_t __wb_bytes_at(const void* start, size_t declared);
#define __WB_SIZED(p) const p __attribute__((pass_object_size(0)))
#define __WB_AND_SIZE(p) p, __wb_bytes_at(p, __builtin_object_size(p, 0))

__WB_API(cudaMemcpy,
         (void* __WB_SIZED(to), const void* __WB_SIZED(from), size_t size, cudaMemcpyKind kind),
         __WB_AND_SIZE(to), __WB_AND_SIZE(from), size, kind)
__WB_API(cudaMemcpyAsync,
         (void* __WB_SIZED(to), const void* __WB_SIZED(from), size_t size,
          cudaMemcpyKind kind = cudaMemcpyDefault, cudaStream_t stream = 0),
         __WB_AND_SIZE(to), __WB_AND_SIZE(from), size, kind, stream)
__WB_API(cudaMemcpy2D,
         (void* __WB_SIZED(to), size_t to_pitch, const void* __WB_SIZED(from), size_t from_pitch,
          size_t width, size_t height, cudaMemcpyKind kind),
         __WB_AND_SIZE(to), to_pitch, __WB_AND_SIZE(from), from_pitch, width, height, kind)
__WB_API(cudaMemcpy2DAsync,
         (void* __WB_SIZED(to), size_t to_pitch, const void* __WB_SIZED(from), size_t from_pitch,
          size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream = 0),
         __WB_AND_SIZE(to), to_pitch, __WB_AND_SIZE(from), from_pitch, width, height, kind, stream)

__WB_API(cudaMemset, (void* p, int value, size_t size), p, value, size)
__WB_API(cudaMemsetAsync, (void* p, int value, size_t size, cudaStream_t stream = 0), p, value,
         size, stream)
__WB_API(cudaMemset2D, (void* p, size_t pitch, int value, size_t width, size_t height), p, pitch,
         value, width, height)
__WB_API(cudaMemset2DAsync,
         (void* p, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream = 0),
         p, pitch, value, width, height, stream)

// A symbol is a variable or, if it is given as a `const void*`, the variable's address.
template <class T> const void* __wb_symbol(const T& variable) { return (const void*)&variable; }
inline const void* __wb_symbol(const void* const& address) { return address; }

template <class T>
__WB_API(cudaMemcpyToSymbol,
         (const T& symbol, const void* __WB_SIZED(from), size_t size, size_t offset = 0,
          cudaMemcpyKind kind = cudaMemcpyHostToDevice),
         __wb_symbol(symbol), __WB_AND_SIZE(from), size, offset, kind)
template <class T>
__WB_API(cudaMemcpyToSymbolAsync,
         (const T& symbol, const void* __WB_SIZED(from), size_t size, size_t offset = 0,
          cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0),
         __wb_symbol(symbol), __WB_AND_SIZE(from), size, offset, kind, stream)
template <class T>
__WB_API(cudaMemcpyFromSymbol,
         (void* __WB_SIZED(to), const T& symbol, size_t size, size_t offset = 0,
          cudaMemcpyKind kind = cudaMemcpyDeviceToHost),
         __WB_AND_SIZE(to), __wb_symbol(symbol), size, offset, kind)
template <class T>
__WB_API(cudaMemcpyFromSymbolAsync,
         (void* __WB_SIZED(to), const T& symbol, size_t size, size_t offset = 0,
          cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0),
         __WB_AND_SIZE(to), __wb_symbol(symbol), size, offset, kind, stream)
template <class T>
__WB_API(cudaGetSymbolAddress, (void** p, const T& symbol), p, __wb_symbol(symbol))
template <class T>
__WB_API(cudaGetSymbolSize, (size_t* size, const T& symbol), size, __wb_symbol(symbol))

inline cudaExtent make_cudaExtent(size_t w, size_t h, size_t d) { return {w, h, d}; }
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* p, size_t pitch, size_t xsize, size_t ysize) {
    return {p, pitch, xsize, ysize};
}
inline cudaError_t cudaMalloc3D(cudaPitchedPtr* made, cudaExtent extent) {
    made->xsize = extent.width, made->ysize = extent.height;
    return cudaMallocPitch(&made->ptr, &made->pitch, extent.width, extent.height * extent.depth);
}
inline cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
    for (size_t z = 0; z < extent.depth; ++z) {
        char* plane = (char*)to.ptr + z * to.ysize * to.pitch;
        if (cudaError_t error = cudaMemset2D(plane, to.pitch, value, extent.width, extent.height))
            return error;
    }
    return cudaSuccess;
}
