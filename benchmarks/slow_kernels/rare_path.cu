// A branch that is never taken needs most of the registers.
__global__ void rare_path(const float* in, float* out, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = in[i];
    if (value < 0) {
        float state[160];
#pragma unroll
        for (int k = 0; k < 160; k++) state[k] = value + k;
        for (int round = 0; round < rounds; round++)
#pragma unroll
            for (int k = 0; k < 160; k++) state[k] = state[k] * 0.5f + state[(k + 7) % 160] * 0.25f;
#pragma unroll
        for (int k = 0; k < 160; k++) value += state[k];
    }
    out[i] = 2 * value;
}
