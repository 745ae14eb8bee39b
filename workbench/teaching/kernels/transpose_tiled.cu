// Transposes n x n floats. A block is 32 threads wide, and moves 32 x 32 elements. They turn in
// shared memory, so a warp reads and writes global memory along rows.
__global__ void transpose_tiled(const float* in, float* out, int n) {
    __shared__ float tile[32][32];
    int x0 = blockIdx.x * 32, y0 = blockIdx.y * 32, t = threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += blockDim.y)
        if (x0 + t < n && y0 + j < n) tile[j][t] = in[(y0 + j) * n + x0 + t];
    __syncthreads();
    for (int j = threadIdx.y; j < 32; j += blockDim.y)
        if (y0 + t < n && x0 + j < n) out[(x0 + j) * n + y0 + t] = tile[t][j];
}
