// *total += the sum of x. Each block sums in a tree, in which the busy threads lie ever further
// apart, so that most lanes of a warp wait.
__global__ void reduce_divergent(const int* x, int* total, int n) {
    __shared__ int part[1024];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        if (t % (2 * step) == 0 && t + step < blockDim.x)
            part[t] += part[t + step];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, part[0]);
}
