// One Jacobi step on n x n floats: each inner point becomes the mean of its four neighbours.
__global__ void stencil(const float* __restrict__ in, float* __restrict__ out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n) return;
    int i = y * n + x;
    bool edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
    out[i] = edge ? in[i] : 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
