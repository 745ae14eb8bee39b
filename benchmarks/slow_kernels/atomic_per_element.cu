__global__ void atomic_per_element(const float* in, float* total, int n) {
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
#if FIXED
        sum += in[i];
#else
        atomicAdd(total, in[i]);  // slow
#endif
    }
#if FIXED
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
#endif
}
