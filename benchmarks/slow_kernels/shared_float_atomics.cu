// Each block sums 4,096 elements.
__global__ void shared_float_atomics(const float* in, float* sums) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    float sum = 0;
    for (int k = 0; k < 16; k++) sum += in[blockIdx.x * 4096 + 256 * k + threadIdx.x];
#if FIXED
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(&total, sum);
#else
    atomicAdd(&total, sum);  // slow
#endif
    __syncthreads();
    if (threadIdx.x == 0) sums[blockIdx.x] = total;
}
