// Sums rows of 256 elements.
__global__ void thread_per_row(const float* in, float* out) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
#if FIXED
    const int lane = threadIdx.x % 32, first = row - lane;
    for (int r = first; r < first + 32; r++) {
        float sum = 0;
        for (int k = 0; k < 8; k++) sum += in[r * 256 + 32 * k + lane];
        for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
        if (r == row) out[row] = sum;
    }
#else
    float sum = 0;
    for (int k = 0; k < 256; k++)
        sum += in[row * 256 + k];  // slow
    out[row] = sum;
#endif
}
