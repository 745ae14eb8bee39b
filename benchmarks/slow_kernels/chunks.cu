// Each block takes an equal part of the work.
__global__ void chunks(const float* in, float* out, int n) {
    const int each = (n + gridDim.x - 1) / gridDim.x, end = min(n, (blockIdx.x + 1) * each);
    for (int i = blockIdx.x * each + threadIdx.x; i < end; i += blockDim.x) {
        float x = in[i];
        for (int k = 0; k < 48; k++) x = __sinf(x) + 0.5f;
        out[i] = x;
    }
}
