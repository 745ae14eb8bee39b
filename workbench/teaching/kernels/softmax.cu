// The softmax of each row of n x n floats, with a block for each row.
#include <workbench_reduce.cuh>

__global__ void softmax(const float* in, float* out, int n) {
    in += blockIdx.x * n, out += blockIdx.x * n;
    // Taking off the row's largest value keeps expf from overflowing.
    float top = in[0], sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) top = fmaxf(top, in[i]);
    top = wb::block_reduce(top, [](float a, float b) { return fmaxf(a, b); });
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += expf(in[i] - top);
    float scale = 1 / wb::block_sum(sum);
    for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = expf(in[i] - top) * scale;
}
