__global__ void double_literals(const float* in, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i];
    for (int k = 0; k < 32; k++) {
#if FIXED
        x = 0.3f * x * x + 0.2f;
#else
        x = 0.3 * x * x + 0.2;  // slow
#endif
    }
    out[i] = x;
}
