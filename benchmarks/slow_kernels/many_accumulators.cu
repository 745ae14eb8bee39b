// It needs some 64 registers.
__global__ void many_accumulators(const float* in, float* out, int rounds) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float state[48];
#pragma unroll
    for (int k = 0; k < 48; k++) state[k] = in[i] + k;
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int k = 0; k < 48; k++)
            state[k] = state[k] * 0.5f + state[(k + 7) % 48] * 0.25f;  // slow
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 48; k++) sum += state[k];
    out[i] = sum;
}
