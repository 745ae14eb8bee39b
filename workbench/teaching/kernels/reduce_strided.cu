// *total += the sum of x. The tree's busy threads are neighbours, but their words are not, and
// meet in the same banks.
__global__ void reduce_strided(const int* x, int* total, int n) {
    __shared__ int part[1024];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int j = 2 * step * t;
        if (j + step < blockDim.x)
            part[j] += part[j + step];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, part[0]);
}
