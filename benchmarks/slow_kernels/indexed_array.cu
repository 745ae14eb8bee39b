// A filter over the last 16 values of each column.
__global__ void indexed_array(const float* in, float* out, int rows, int columns) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    float window[16] = {};
    for (int start = 0; start < rows; start += 16) {
#if FIXED
#pragma unroll
#else
#pragma unroll 1
#endif
        for (int j = 0; j < 16; j++) {
            window[j] = in[(start + j) * columns + column];  // slow
            float sum = 0;
#pragma unroll
            for (int k = 0; k < 16; k++)
                sum += window[(j + k) % 16] * (k + 1);  // slow
            out[(start + j) * columns + column] = sum;
        }
    }
}
