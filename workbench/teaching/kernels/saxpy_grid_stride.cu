// y += a * x. Each thread steps by the size of the grid, so any grid covers every element.
__global__ void saxpy_grid_stride(float a, const float* x, float* y, long long n) {
    long long first = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long stride = (long long)gridDim.x * blockDim.x;
    for (long long i = first; i < n; i += stride) y[i] += a * x[i];
}
