// How threads work together: barriers, warp operations and clusters.
#pragma once

// These numbers are also in runtime/barriers.c.
enum {
    __wb_sync, __wb_shuffle, __wb_ballot, __wb_match, __wb_sum, __wb_least, __wb_greatest,
    __wb_all_bits, __wb_any_bits, __wb_odd_bits
};

extern "C" {
__device__ unsigned __wb_block_barrier(int vote);  // returns how many voted yes
__device__ void __wb_cluster_barrier();
__device__ unsigned long long __wb_warp(int op, unsigned mask, unsigned long long value, int lane);
__device__ void __wb_bad_width(int width);
__device__ unsigned __wb_active_mask();
__device__ unsigned __wb_lane();
__device__ unsigned __wb_cluster_rank();
__device__ unsigned __wb_cluster_size();
__device__ unsigned __wb_cluster_extent(int axis);
__device__ void* __wb_map_shared(const void* pointer, unsigned rank);
__device__ void __wb_yield();
__device__ void __wb_fence(int beyond_the_cluster);
__device__ void __wb_copy(void* to, const void* from, unsigned size, unsigned filled,
                          unsigned bypasses_l1);
__device__ void __wb_commit_copies();
__device__ void __wb_await_copies(unsigned pending_groups);
}

// clang has a builtin of this name, which cannot be given a body.
__WB void __wb_syncthreads() { __wb_block_barrier(0); }
#define __syncthreads() __wb_syncthreads()
__WB int __syncthreads_count(int vote) { return __wb_block_barrier(vote); }
__WB int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__WB int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
__WB void __threadfence() { __wb_fence(1); }
__WB void __threadfence_block() { __wb_fence(0); }
__WB void __threadfence_cluster() { __wb_fence(0); }
__WB void __threadfence_system() { __wb_fence(1); }
__WB void __nanosleep(unsigned) { __wb_yield(); }

__WB unsigned __activemask() { return __wb_active_mask(); }
__WB unsigned __ballot_sync(unsigned mask, int vote) {
    return __wb_warp(__wb_ballot, mask, vote, 0);
}
__WB int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__WB int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__WB void __syncwarp(unsigned mask = 0xffffffff) { __wb_warp(__wb_sync, mask, 0, 0); }
__WB int __uni_sync(unsigned mask, int vote) {
    return !(__any_sync(mask, vote) & __any_sync(mask, !vote));
}

template <class T> __WB unsigned long long __wb_bits(T value) {
    static_assert(sizeof(T) <= 8, "warp operations take values of at most 8 bytes");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}
template <class T> __WB T __wb_from_lane(unsigned mask, T value, unsigned lane, int width) {
    if ((width < 1) | (width > 32) | (width & (width - 1))) __wb_bad_width(width);
    unsigned long long bits = __wb_warp(__wb_shuffle, mask, __wb_bits(value), lane);
    __builtin_memcpy(&value, &bits, sizeof(T));
    return value;
}
// `width` cuts the warp into segments. A lane whose source is out of reach keeps its own value.
template <class T> __WB T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return __wb_from_lane(mask, value, (__wb_lane() & -width) | (source & (width - 1)), width);
}
template <class T> __WB T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = __wb_lane(), step = delta & 31;
    return __wb_from_lane(mask, value, (lane & (width - 1)) >= step ? lane - step : lane, width);
}
template <class T> __WB T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = __wb_lane(), other = lane + (delta & 31);
    return __wb_from_lane(mask, value, other <= (lane | (width - 1)) ? other : lane, width);
}
template <class T> __WB T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    unsigned lane = __wb_lane(), other = lane ^ (flip & 31);
    return __wb_from_lane(mask, value, other <= (lane | (width - 1)) ? other : lane, width);
}
template <class T> __WB unsigned __match_any_sync(unsigned mask, T value) {
    return __wb_warp(__wb_match, mask, __wb_bits(value), 0);
}
template <class T> __WB unsigned __match_all_sync(unsigned mask, T value, int* same) {
    unsigned present = __ballot_sync(mask, 1);
    return (*same = __match_any_sync(mask, value) == present) ? mask : 0;
}
#define __WB_REDUCE(name, op)                                                          \
    __WB int name(unsigned mask, int value) { return __wb_warp(op, mask, value, 0); }  \
    __WB unsigned name(unsigned mask, unsigned value) { return __wb_warp(op, mask, value, 0); }
__WB_REDUCE(__reduce_add_sync, __wb_sum)
__WB_REDUCE(__reduce_min_sync, __wb_least)
__WB_REDUCE(__reduce_max_sync, __wb_greatest)
__WB_REDUCE(__reduce_and_sync, __wb_all_bits)
__WB_REDUCE(__reduce_or_sync, __wb_any_bits)
__WB_REDUCE(__reduce_xor_sync, __wb_odd_bits)

__WB unsigned __clusterSizeInBlocks() { return __wb_cluster_size(); }
__WB unsigned __clusterRelativeBlockRank() { return __wb_cluster_rank(); }
__WB dim3 __clusterDim() {
    return dim3(__wb_cluster_extent(0), __wb_cluster_extent(1), __wb_cluster_extent(2));
}
__WB dim3 __clusterGridDimInClusters() {
    dim3 size = __clusterDim();
    return dim3(gridDim.x / size.x, gridDim.y / size.y, gridDim.z / size.z);
}
__WB dim3 __clusterIdx() {
    dim3 size = __clusterDim();
    return dim3(blockIdx.x / size.x, blockIdx.y / size.y, blockIdx.z / size.z);
}
__WB dim3 __clusterRelativeBlockIdx() {
    dim3 size = __clusterDim();
    return dim3(blockIdx.x % size.x, blockIdx.y % size.y, blockIdx.z % size.z);
}
__WB void* __cluster_map_shared_rank(const void* p, unsigned rank) {
    return __wb_map_shared(p, rank);
}
// Waiting for all to arrive is done in one step, at the second of these.
__WB void __cluster_barrier_arrive() {}
__WB void __cluster_barrier_wait() { __wb_cluster_barrier(); }
