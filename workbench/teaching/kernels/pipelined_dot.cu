// out[row] = the dot product of that row of a and of b. A row is `quads` float4 long, and has one
// block. That is too few warps to hide the wait for memory, so each thread keeps NUM_STAGES copies
// on their way. It needs 32 bytes of dynamic shared memory for each thread and stage.
#include <cuda_pipeline.h>
#include <workbench_reduce.cuh>

__global__ void pipelined_dot(const float4* a, const float4* b, float* out, int quads) {
    extern __shared__ float4 slots[];
    a += blockIdx.x * quads, b += blockIdx.x * quads;
    // A thread reads only its own slots, so the loop needs no barrier.
    auto slot = [&](int round) { return slots + round % NUM_STAGES * 2 * blockDim.x + threadIdx.x; };
    auto fetch = [&](int round) {
        int i = round * blockDim.x + threadIdx.x;
        if (i < quads) {
            __pipeline_memcpy_async(slot(round), a + i, sizeof(float4));
            __pipeline_memcpy_async(slot(round) + blockDim.x, b + i, sizeof(float4));
        }
        __pipeline_commit();
    };

    float sum = 0;
    for (int round = 0; round < NUM_STAGES - 1; ++round) fetch(round);
    for (int round = 0; round * blockDim.x + threadIdx.x < quads; ++round) {
        fetch(round + NUM_STAGES - 1);
        __pipeline_wait_prior(NUM_STAGES - 1);
        float4 p = *slot(round), q = slot(round)[blockDim.x];
        sum += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
    }
    sum = wb::block_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
