// Each thread smooths 16 values of its own, which it keeps in shared memory.
__global__ void private_rows(const float* in, float* out, int rounds) {
    __shared__ float scratch[256 * 16];
#if FIXED
    const int first = threadIdx.x, step = 256;
#else
    const int first = 16 * threadIdx.x, step = 1;
#endif
    volatile float* own = scratch + first;
    const int i = blockIdx.x * 256 + threadIdx.x;
    for (int k = 0; k < 16; k++) own[k * step] = in[i] + k;
    for (int round = 0; round < rounds; round++)
        for (int k = 1; k < 16; k++)
            own[k * step] = 0.5f * (own[k * step] + own[(k - 1) * step]);  // slow
    out[i] = own[15 * step];
}
