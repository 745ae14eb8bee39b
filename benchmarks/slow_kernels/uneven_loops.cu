// One element in 16 needs many more rounds than the rest.
__global__ void uneven_loops(const float* in, float* out) {
#if FIXED
    const int i = blockIdx.x * 512 + threadIdx.x % 32 * 16 + threadIdx.x / 32;
#else
    const int i = blockIdx.x * 512 + threadIdx.x;
#endif
    float x = in[i], y = 1 - x;
    const int rounds = i % 16 ? 100 : 600;
    for (int k = 0; k < rounds; k++) {  // slow
        x = x * 0.5f + y * 0.25f;  // slow
        y = y * 0.75f + x * 0.125f;  // slow
    }
    out[i] = x + y;
}
