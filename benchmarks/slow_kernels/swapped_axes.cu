__global__ void swapped_axes(const float* in, float* out, int n) {
#if FIXED
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
#else
    const int row = blockIdx.x * blockDim.x + threadIdx.x, column = blockIdx.y * blockDim.y + threadIdx.y;
#endif
    if (row == 0 || row == n - 1) return;
    const int i = row * n + column;
    const float sum = in[i - n] + 2 * in[i] + in[i + n];  // slow
    out[i] = 0.25f * sum;  // slow
}
