// *total += the sum of x. Lanes trade values in registers, which leaves one barrier. The block must
// be a whole number of warps.
__device__ int warp_sum(int value) {
    for (int apart = 16; apart > 0; apart /= 2) value += __shfl_xor_sync(0xffffffff, value, apart);
    return value;
}

__global__ void reduce_shuffle(const int* x, int* total, int n) {
    __shared__ int of_warp[32];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    int sum = warp_sum(i < n ? x[i] : 0);
    if (t % 32 == 0) of_warp[t / 32] = sum;
    __syncthreads();
    if (t < 32) sum = warp_sum(t < blockDim.x / 32 ? of_warp[t] : 0);
    if (t == 0) atomicAdd(total, sum);
}
