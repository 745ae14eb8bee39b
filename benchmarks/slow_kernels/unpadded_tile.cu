__global__ void unpadded_tile(const float* in, float* out, int n) {
#if FIXED
    __shared__ float tile[32][33];
#else
    __shared__ float tile[32][32];
#endif
    const int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
    for (int j = 0; j < 32; j += 8) tile[j + threadIdx.y][x] = in[(top + j + threadIdx.y) * n + left + x];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        out[(left + j + threadIdx.y) * n + top + x] = tile[x][j + threadIdx.y];  // slow
}
