__global__ void transpose_by_columns(const float* in, float* out, int n) {
    const int x = blockIdx.x * 32 + threadIdx.x, top = blockIdx.y * 32;
#if FIXED
    __shared__ float tile[32][33];
    for (int j = threadIdx.y; j < 32; j += blockDim.y) tile[j][threadIdx.x] = in[(top + j) * n + x];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += blockDim.y)
        out[(blockIdx.x * 32 + j) * n + top + threadIdx.x] = tile[threadIdx.x][j];
#else
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        const float value = in[(top + j) * n + x];
        out[x * n + top + j] = value;  // slow
    }
#endif
}
