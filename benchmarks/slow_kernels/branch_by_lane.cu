template <int KIND>
__device__ float iterate(float x) {
    for (int k = 0; k < 200; k++)  // slow
        x = KIND % 2 ? x * x * 0.25f + 0.1f * KIND : x * (0.5f - x * 0.1f * KIND) + 0.2f;  // slow
    return x;
}

// Element i needs function i % 4.
__global__ void branch_by_lane(const float* in, float* out) {
#if FIXED
    const int i = blockIdx.x * 128 + threadIdx.x % 32 * 4 + threadIdx.x / 32;
#else
    const int i = blockIdx.x * 128 + threadIdx.x;
#endif
    const float x = in[i];
    if (i % 4 == 0) out[i] = iterate<0>(x);
    else if (i % 4 == 1) out[i] = iterate<1>(x);
    else if (i % 4 == 2) out[i] = iterate<2>(x);
    else out[i] = iterate<3>(x);
}
