__global__ void iterate(const float* in, float* out, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        float x = in[i], y = 1 - x;
        for (int k = 0; k < 128; k++) {
            x = x * x * 0.25f + 0.3f;
            y = y * y * 0.25f + 0.2f;
        }
        out[i] = x + y;
    }
}
