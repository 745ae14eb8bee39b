// Sums 0 to 63 through shared memory, a barrier, shuffles and an atomic.
__global__ void doctor(int* total) {
    __shared__ int values[64];
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int sum = values[63 - threadIdx.x];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffffffff, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
