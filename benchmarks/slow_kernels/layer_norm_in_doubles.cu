#if FIXED
#define SQUARE(x) ((x) * (x))
#define NORMALIZED(x, variance) ((x) * rsqrtf((variance) + 1e-5f))
#else
#define SQUARE(x) pow((double)(x), 2.0)
#define NORMALIZED(x, variance) ((x) / sqrt((variance) + 1e-5))
#endif

__device__ float warp_sum(float value) {
    for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
    return value;
}

// A warp takes a row of 1,024 elements.
__global__ void layer_norm_in_doubles(const float* in, float* out) {
    const int first = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 1024 + threadIdx.x % 32;
    float sum = 0, squares = 0;
    for (int k = 0; k < 1024; k += 32) sum += in[first + k];
    const float mean = warp_sum(sum) / 1024;
    for (int k = 0; k < 1024; k += 32)
        squares += SQUARE(in[first + k] - mean);  // slow
    const float variance = warp_sum(squares) / 1024;
    for (int k = 0; k < 1024; k += 32)
        out[first + k] = NORMALIZED(in[first + k] - mean, variance);  // slow
}
