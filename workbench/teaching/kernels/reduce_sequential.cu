// *total += the sum of x. The upper half is folded onto the lower, so neighbouring threads
// use neighbouring words.
__global__ void reduce_sequential(const int* x, int* total, int n) {
    __shared__ int part[1024];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int live = blockDim.x; live > 1; live = (live + 1) / 2) {
        if (t < live / 2)
            part[t] += part[t + (live + 1) / 2];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, part[0]);
}
