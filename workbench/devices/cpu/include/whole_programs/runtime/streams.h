// Streams and events.
#pragma once

#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2

typedef void (*cudaHostFn_t)(void*);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*);

__WB_API(cudaStreamCreateWithFlags, (cudaStream_t* made, unsigned flags), made, flags)
__WB_API(cudaStreamDestroy, (cudaStream_t stream), stream)
__WB_API(cudaStreamSynchronize, (cudaStream_t stream), stream)
__WB_API(cudaStreamQuery, (cudaStream_t stream), stream)
__WB_API(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned = 0), stream, event)
__WB_API(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void* data), stream,
         function, data)
__WB_API(cudaStreamAddCallback,
         (cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned), stream,
         function, data)

inline cudaError_t cudaStreamCreate(cudaStream_t* made) {
    return cudaStreamCreateWithFlags(made, 0);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* made, unsigned flags, int) {
    return cudaStreamCreateWithFlags(made, flags);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return cudaSuccess;
}

__WB_API(cudaEventCreateWithFlags, (cudaEvent_t* made, unsigned flags), made, flags)
__WB_API(cudaEventDestroy, (cudaEvent_t event), event)
__WB_API(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream = 0), event, stream)
__WB_API(cudaEventSynchronize, (cudaEvent_t event), event)
__WB_API(cudaEventQuery, (cudaEvent_t event), event)
__WB_API(cudaEventElapsedTime, (float* ms, cudaEvent_t start, cudaEvent_t end), ms, start, end)

inline cudaError_t cudaEventCreate(cudaEvent_t* made, unsigned flags = 0) {
    return cudaEventCreateWithFlags(made, flags);
}

enum cudaAccessProperty {
    cudaAccessPropertyNormal,
    cudaAccessPropertyStreaming,
    cudaAccessPropertyPersisting
};
struct cudaAccessPolicyWindow {
    void* base_ptr;
    size_t num_bytes;
    float hitRatio;
    cudaAccessProperty hitProp, missProp;
};
enum cudaStreamAttrID { cudaStreamAttributeAccessPolicyWindow = 1 };
union cudaStreamAttrValue { cudaAccessPolicyWindow accessPolicyWindow; };
__WB_HINT(cudaStreamSetAttribute, (cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*))
