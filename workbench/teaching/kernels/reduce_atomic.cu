// *total += the sum of x. Every thread adds to the same word.
__global__ void reduce_atomic(const int* x, int* total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, x[i]);
}
