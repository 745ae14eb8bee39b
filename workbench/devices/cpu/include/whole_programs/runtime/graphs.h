// Graphs, captured from streams or built node by node.
#pragma once

typedef struct CUgraph_st* cudaGraph_t;
typedef struct CUgraphExec_st* cudaGraphExec_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;

enum cudaStreamCaptureMode {
    cudaStreamCaptureModeGlobal,
    cudaStreamCaptureModeThreadLocal,
    cudaStreamCaptureModeRelaxed
};
enum cudaStreamCaptureStatus {
    cudaStreamCaptureStatusNone,
    cudaStreamCaptureStatusActive,
    cudaStreamCaptureStatusInvalidated
};
struct cudaKernelNodeParams {
    void* func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};
struct cudaMemsetParams {
    void* dst;
    size_t pitch;
    unsigned value, elementSize;
    size_t width, height;
};
struct cudaHostNodeParams { cudaHostFn_t fn; void* userData; };

__WB_API(cudaStreamBeginCapture, (cudaStream_t stream, cudaStreamCaptureMode mode), stream, mode)
__WB_API(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t* made), stream, made)
__WB_API(cudaStreamIsCapturing, (cudaStream_t stream, cudaStreamCaptureStatus* status), stream,
         status)

__WB_API(cudaGraphCreate, (cudaGraph_t* made, unsigned), made)
__WB_API(cudaGraphClone, (cudaGraph_t* made, cudaGraph_t graph), made, graph)
__WB_API(cudaGraphDestroy, (cudaGraph_t graph), graph)
__WB_API(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count), graph,
         nodes, count)
__WB_API(cudaGraphInstantiate, (cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long = 0),
         made, graph)
__WB_API(cudaGraphInstantiate,
         (cudaGraphExec_t* made, cudaGraph_t graph, cudaGraphNode_t*, char*, size_t), made, graph)
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph,
                                                 unsigned long long = 0) {
    return cudaGraphInstantiate(made, graph);
}
__WB_API(cudaGraphLaunch, (cudaGraphExec_t graph, cudaStream_t stream), graph, stream)
__WB_API(cudaGraphExecDestroy, (cudaGraphExec_t graph), graph)

// The form with no edge data is CUDA 12's.
#define __WB_EDGES cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to
__WB_API(cudaGraphAddDependencies, (__WB_EDGES, size_t count), graph, from, to, count)
__WB_API(cudaGraphAddDependencies, (__WB_EDGES, const void*, size_t count), graph, from, to, count)

#define __WB_NODE(name, parameters, ...)                                                      \
    __WB_API(name,                                                                            \
             (cudaGraphNode_t* made, cudaGraph_t graph, const cudaGraphNode_t* after,         \
              size_t count __WB_EACH parameters),                                             \
             made, graph, after, count, ##__VA_ARGS__)
#define __WB_KERNEL_WORDS(p) p->func, &p->gridDim, &p->blockDim, p->kernelParams, p->sharedMemBytes

__WB_NODE(cudaGraphAddEmptyNode, ())
__WB_NODE(cudaGraphAddChildGraphNode, (, cudaGraph_t child), child)
__WB_NODE(cudaGraphAddKernelNode, (, const cudaKernelNodeParams* p), __WB_KERNEL_WORDS(p))
__WB_NODE(cudaGraphAddHostNode, (, const cudaHostNodeParams* p), p->fn, p->userData)
__WB_NODE(cudaGraphAddMemsetNode, (, const cudaMemsetParams* p), p->dst, p->pitch, p->value,
          p->elementSize, p->width, p->height)
__WB_NODE(cudaGraphAddMemcpyNode, (, const struct cudaMemcpy3DParms* p), p)
__WB_NODE(cudaGraphAddMemcpyNode1D,
          (, void* to, const void* from, size_t size, cudaMemcpyKind kind), to, from, size, kind)
__WB_API(cudaGraphExecKernelNodeSetParams,
         (cudaGraphExec_t graph, cudaGraphNode_t node, const cudaKernelNodeParams* p), graph, node,
         __WB_KERNEL_WORDS(p))
