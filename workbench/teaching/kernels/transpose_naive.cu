// Transposes n x n floats. A block is 32 threads wide, and moves 32 x 32 elements. A warp reads
// along a row, and writes down a column.
__global__ void transpose_naive(const float* in, float* out, int n) {
    int x = blockIdx.x * 32 + threadIdx.x;
    for (int j = threadIdx.y; j < 32; j += blockDim.y) {
        int y = blockIdx.y * 32 + j;
        if (x < n && y < n) out[x * n + y] = in[y * n + x];
    }
}
