__global__ void doubles_and_conflicts(const float* in, float* out) {
    __shared__ float table[256 * 4];
    const int i = blockIdx.x * 256 + threadIdx.x;
#if FIXED
    const int own = threadIdx.x, other = threadIdx.x ^ 64;
#else
    const int own = 4 * threadIdx.x, other = 4 * (threadIdx.x ^ 64);
#endif
    table[own] = in[i];
    __syncthreads();
    const float x = table[other];
#if FIXED
    out[i] = __powf(x + 1, 2.2f) / (x + 3);
#else
    out[i] = pow(x + 1.0, 2.2) / (x + 3.0);  // slow
#endif
}
