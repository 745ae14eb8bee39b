// It is launched with far more shared memory than it uses.
__global__ void staged_copy(const float* in, float* out, int n) {
    extern __shared__ float stage[];
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        stage[threadIdx.x] = in[i];
        __syncwarp();
        out[i] = stage[threadIdx.x ^ 31];
        __syncwarp();
    }
}
