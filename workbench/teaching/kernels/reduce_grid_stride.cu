// *total += the sum of x. Each thread first sums many elements alone, so the tree hardly counts.
#include <workbench_reduce.cuh>

__global__ void reduce_grid_stride(const int* x, int* total, int n) {
    int sum = 0;
#pragma unroll 4
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        sum += x[i];
    sum = wb::block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}
