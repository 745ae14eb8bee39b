__global__ void one_warp_fills_a_table(const float* in, float* out) {
    __shared__ float table[512];
    const int i = blockIdx.x * 512 + threadIdx.x;
#if FIXED
    table[threadIdx.x] = tanhf(sinf(in[i]));
#else
    if (threadIdx.x < 32)
#pragma unroll 1
        for (int k = threadIdx.x; k < 512; k += 32) table[k] = tanhf(sinf(in[blockIdx.x * 512 + k]));
#endif
    __syncthreads();  // slow
    out[i] = table[threadIdx.x] + table[511 - threadIdx.x];
}
