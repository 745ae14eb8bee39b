// Combines one value from each thread of a block, and gives every thread the result.
// The block must be one-dimensional, and a whole number of warps.
#pragma once

namespace wb {

template <class Value, class Combine>
__device__ Value block_reduce(Value value, Combine combine) {
    __shared__ Value of_warp[32];
    for (int apart = 16; apart > 0; apart /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffff, value, apart));
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, of_warp[warp]);
    __syncthreads();  // The next call may use of_warp again.
    return value;
}

template <class Value>
__device__ Value block_sum(Value value) {
    return block_reduce(value, [](Value a, Value b) { return a + b; });
}

}  // namespace wb
