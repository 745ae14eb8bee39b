// Each particle has 8 floats, of which this needs one.
__global__ void array_of_structs(const float* particles, float* out, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
#if FIXED
        const float mass = particles[3 * n + i];
#else
        const float mass = particles[8 * i + 3];  // slow
#endif
        out[i] = 9.81f * mass;
    }
}
