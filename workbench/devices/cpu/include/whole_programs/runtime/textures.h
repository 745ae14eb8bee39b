// CUDA arrays, 3-D copies, and texture and surface objects. api/textures.py reads these structs.
#pragma once

#ifndef __CUDACC__
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
#endif

typedef struct cudaArray* cudaArray_t;
typedef const struct cudaArray* cudaArray_const_t;

#define cudaArrayDefault 0
#define cudaArrayLayered 1
#define cudaArraySurfaceLoadStore 2
#define cudaArrayTextureGather 8

enum cudaChannelFormatKind {
    cudaChannelFormatKindSigned,
    cudaChannelFormatKindUnsigned,
    cudaChannelFormatKindFloat
};
enum cudaResourceType {
    cudaResourceTypeArray,
    cudaResourceTypeLinear = 2,
    cudaResourceTypePitch2D
};
enum cudaTextureAddressMode {
    cudaAddressModeWrap,
    cudaAddressModeClamp,
    cudaAddressModeMirror,
    cudaAddressModeBorder
};
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };

struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
struct cudaResourceDesc {
    cudaResourceType resType;
    union {
        struct { cudaArray_t array; } array;
        struct { void* devPtr; cudaChannelFormatDesc desc; size_t sizeInBytes; } linear;
        struct {
            void* devPtr;
            cudaChannelFormatDesc desc;
            size_t width, height, pitchInBytes;
        } pitch2D;
    } res;
};
struct cudaTextureDesc {
    cudaTextureAddressMode addressMode[3];
    cudaTextureFilterMode filterMode;
    cudaTextureReadMode readMode;
    float borderColor[4];
    int normalizedCoords;
};
struct cudaMemcpy3DParms {
    cudaArray_t srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    cudaArray_t dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
};

inline cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   cudaChannelFormatKind f) {
    return {x, y, z, w, f};
}

template <class T> auto __wb_channel_of(T* vector, int) -> decltype(vector->x);
template <class T> T __wb_channel_of(T* scalar, long);

template <class T> cudaChannelFormatDesc cudaCreateChannelDesc() {
    typedef decltype(__wb_channel_of((T*)0, 0)) Channel;
    int bits = 8 * sizeof(Channel), n = sizeof(T) / sizeof(Channel);
    auto kind = __is_floating_point(Channel) ? cudaChannelFormatKindFloat
                : (Channel)-1 < 0            ? cudaChannelFormatKindSigned
                                             : cudaChannelFormatKindUnsigned;
    return {bits, n > 1 ? bits : 0, n > 2 ? bits : 0, n > 3 ? bits : 0, kind};
}

__WB_API(cudaMalloc3DArray,
         (cudaArray_t* made, const cudaChannelFormatDesc* format, cudaExtent size,
          unsigned flags = 0),
         made, format, size.width, size.height, size.depth, flags)
inline cudaError_t cudaMallocArray(cudaArray_t* made, const cudaChannelFormatDesc* format,
                                   size_t width, size_t height = 0, unsigned flags = 0) {
    return cudaMalloc3DArray(made, format, {width, height, 0}, flags);
}
__WB_API(cudaFreeArray, (cudaArray_t array), array)

__WB_API(cudaMemcpy3D, (const cudaMemcpy3DParms* p), p)
__WB_API(cudaMemcpy3DAsync, (const cudaMemcpy3DParms* p, cudaStream_t stream = 0), p, stream)
__WB_API(cudaMemcpyToArray,
         (cudaArray_t to, size_t x, size_t y, const void* from, size_t size, cudaMemcpyKind kind),
         to, x, y, from, size, kind)
__WB_API(cudaMemcpy2DToArray,
         (cudaArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
          size_t height, cudaMemcpyKind kind),
         to, x, y, from, pitch, width, height, kind)
__WB_API(cudaMemcpy2DFromArray,
         (void* to, size_t pitch, cudaArray_const_t from, size_t x, size_t y, size_t width,
          size_t height, cudaMemcpyKind kind),
         to, pitch, from, x, y, width, height, kind)

__WB_API(cudaCreateTextureObject,
         (cudaTextureObject_t* made, const cudaResourceDesc* resource,
          const cudaTextureDesc* settings, decltype(nullptr) view),
         made, resource, settings)
__WB_API(cudaCreateSurfaceObject, (cudaSurfaceObject_t* made, const cudaResourceDesc* resource),
         made, resource)
__WB_API(cudaDestroyTextureObject, (cudaTextureObject_t texture), texture)
__WB_API(cudaDestroySurfaceObject, (cudaSurfaceObject_t surface), surface)
