// Scales each row of n floats to length 1. With a few long rows, one block a row leaves most SMs
// idle. So a cluster shares each row, and its blocks read each other's sums in shared memory.
#include <cooperative_groups.h>
#include <workbench_reduce.cuh>

__global__ void cluster_normalize(const float* __restrict__ in, float* __restrict__ out, int n) {
    // The grid is one cluster wide, and as high as there are rows.
    in += blockIdx.y * n, out += blockIdx.y * n;
    int first = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
    float squares = 0;
    for (int i = first; i < n; i += stride) squares += in[i] * in[i];
    squares = wb::block_sum(squares);

#if __CUDA_ARCH__ >= 900  // Earlier GPUs have no clusters, and run with num_ctas=1.
    __shared__ float own;
    auto cluster = cooperative_groups::this_cluster();
    if (threadIdx.x == 0) own = squares;
    cluster.sync();
    squares = 0;
    for (int rank = 0; rank < cluster.num_blocks(); ++rank)
        squares += *cluster.map_shared_rank(&own, rank);
    cluster.sync();  // A block's shared memory goes when it ends, so none may end yet.
#endif

    float scale = rsqrtf(squares);
    for (int i = first; i < n; i += stride) out[i] = in[i] * scale;
}
