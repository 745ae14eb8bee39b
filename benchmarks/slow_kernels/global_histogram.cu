__global__ void global_histogram(const float* in, int* bins, int n) {
#if FIXED
    __shared__ int own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
#endif
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        const int bin = in[i] * 255.99f;
#if FIXED
        atomicAdd(&own[bin], 1);
#else
        atomicAdd(&bins[bin], 1);  // slow
#endif
    }
#if FIXED
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
#endif
}
