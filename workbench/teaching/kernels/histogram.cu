// Adds the count of each byte value to 256 bins. A block counts in shared memory first, so the
// fewer the blocks, the fewer the atomics in global memory.
__global__ void histogram(const unsigned char* data, int* bins, int n) {
    __shared__ int own[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&own[data[i]], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&bins[bin], own[bin]);
}
