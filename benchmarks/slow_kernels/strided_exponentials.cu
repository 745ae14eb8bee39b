// Reads one channel of 16.
__global__ void strided_exponentials(const float* in, float* out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#if FIXED
    const float x = in[5 * n + i];
    out[i] = expf(x) * 0.5f;
#else
    const float x = in[16 * i + 5];  // slow
    out[i] = exp(x * 1.0) * 0.5;
#endif
}
