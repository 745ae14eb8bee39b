// Scales a matrix, by way of a tile.
__global__ void columns_through_a_tile(const float* in, float* out, int n) {
    __shared__ float tile[32][32];
#if FIXED
    const int column = threadIdx.x, first = threadIdx.y;
#define AT(j) [first + (j)][column]
#define PLACE(j) (blockIdx.y * 32 + first + (j)) * n + blockIdx.x * 32 + column
#else
    const int row = threadIdx.x, first = threadIdx.y;
#define AT(j) [row][first + (j)]
#define PLACE(j) (blockIdx.y * 32 + row) * n + blockIdx.x * 32 + first + (j)
#endif
    for (int j = 0; j < 32; j += 8) tile AT(j) = in[PLACE(j)];  // slow
    __syncthreads();
    for (int j = 0; j < 32; j += 8) out[PLACE(j)] = 2 * tile AT(j);  // slow
}
