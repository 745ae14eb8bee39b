// C = A * transpose(B)
__global__ void product_by_rows(const float* a, const float* b, float* c, int n) {
#if FIXED
    __shared__ float left[32][32], right[32][33];
#else
    __shared__ float left[32][32], right[32][32];
#endif
    const int x = threadIdx.x, y = threadIdx.y;
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        left[y][x] = a[(blockIdx.y * 32 + y) * n + start + x];
        right[y][x] = b[(blockIdx.x * 32 + y) * n + start + x];
        __syncthreads();
        for (int k = 0; k < 32; k++)
            sum += left[y][k] * right[x][k];  // slow
        __syncthreads();
    }
    c[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + x] = sum;
}
