// Divides each 256 elements by their sum.
__global__ void serial_section(const float* in, float* out) {
    __shared__ float values[256], total;
    const int i = blockIdx.x * 256 + threadIdx.x;
    const float value = in[i];
#if FIXED
    float sum = value;
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) values[threadIdx.x / 32] = sum;
    __syncthreads();
    sum = 0;
    for (int k = 0; k < 8; k++) sum += values[k];
    out[i] = value / sum;
#else
    values[threadIdx.x] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        float sum = 0;
#pragma unroll 1
        for (int k = 0; k < 256; k++) sum += values[k];
        total = sum;
    }
    __syncthreads();  // slow
    out[i] = value / total;
#endif
}
