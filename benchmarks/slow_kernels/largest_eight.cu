// The eighth largest of each column's 64 values.
__global__ void largest_eight(const float* in, float* out, int columns) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    float best[8] = {};
    for (int row = 0; row < 64; row++) {
        float value = in[row * columns + column];
#if FIXED
#pragma unroll
        for (int k = 0; k < 8; k++) {
#else
#pragma unroll 1
        for (int k = 0; k < 8; k++) {
#endif
            const float old = best[k];  // slow
            best[k] = fmaxf(old, value);  // slow
            value = fminf(old, value);
        }
    }
    out[column] = best[7];
}
