// How threads work together: barriers, warp operations, clusters and atomics.
#pragma once

// These numbers are also in runtime/scheduler.c.
enum { __wb_shuffle, __wb_ballot, __wb_match, __wb_sum, __wb_least, __wb_greatest };

extern "C" {
__device__ unsigned __wb_block_barrier(int vote);  // returns how many voted yes
__device__ void __wb_cluster_barrier();
__device__ unsigned long long __wb_warp(int op, unsigned mask, unsigned long long value, int lane);
__device__ unsigned __wb_active_mask();
__device__ unsigned __wb_lane();
__device__ unsigned __wb_cluster_rank();
__device__ unsigned __wb_cluster_size();
__device__ unsigned __wb_cluster_extent(int axis);
__device__ void* __wb_map_shared(const void* pointer, unsigned rank);
__device__ void __wb_yield();
}

// clang has a builtin of this name, which cannot be given a body.
#define __syncthreads() ((void)__wb_block_barrier(0))
__WB int __syncthreads_count(int vote) { return __wb_block_barrier(vote); }
__WB int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__WB int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
// One thread runs at a time, so every write is already in order.
__WB void __threadfence() {}
__WB void __threadfence_block() {}
__WB void __threadfence_system() {}
__WB void __nanosleep(unsigned) { __wb_yield(); }

__WB unsigned __activemask() { return __wb_active_mask(); }
__WB unsigned __ballot_sync(unsigned mask, int vote) { return __wb_warp(__wb_ballot, mask, vote, 0); }
__WB int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__WB int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__WB void __syncwarp(unsigned mask = 0xffffffff) { __ballot_sync(mask, 0); }

template <class T> __WB unsigned long long __wb_bits(T value) {
    static_assert(sizeof(T) <= 8, "warp operations take values of at most 8 bytes");
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}
template <class T> __WB T __wb_from_lane(unsigned mask, T value, unsigned lane) {
    unsigned long long bits = __wb_warp(__wb_shuffle, mask, __wb_bits(value), lane);
    __builtin_memcpy(&value, &bits, sizeof(T));
    return value;
}
// `width` cuts the warp into segments. A lane whose source is out of reach keeps its own value.
template <class T> __WB T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return __wb_from_lane(mask, value, (__wb_lane() & -width) | (source & (width - 1)));
}
template <class T> __WB T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = __wb_lane(), step = delta & 31;
    return __wb_from_lane(mask, value, (lane & (width - 1)) >= step ? lane - step : lane);
}
template <class T> __WB T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = __wb_lane(), other = lane + (delta & 31);
    return __wb_from_lane(mask, value, other <= (lane | (width - 1)) ? other : lane);
}
template <class T> __WB T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    unsigned lane = __wb_lane(), other = lane ^ (flip & 31);
    return __wb_from_lane(mask, value, other <= (lane | (width - 1)) ? other : lane);
}
template <class T> __WB unsigned __match_any_sync(unsigned mask, T value) {
    return __wb_warp(__wb_match, mask, __wb_bits(value), 0);
}
#define __WB_REDUCE(name, op)                                                          \
    __WB int name(unsigned mask, int value) { return __wb_warp(op, mask, value, 0); }  \
    __WB unsigned name(unsigned mask, unsigned value) { return __wb_warp(op, mask, value, 0); }
__WB_REDUCE(__reduce_add_sync, __wb_sum)
__WB_REDUCE(__reduce_min_sync, __wb_least)
__WB_REDUCE(__reduce_max_sync, __wb_greatest)

__WB unsigned __clusterSizeInBlocks() { return __wb_cluster_size(); }
__WB unsigned __clusterRelativeBlockRank() { return __wb_cluster_rank(); }
__WB dim3 __clusterDim() {
    return dim3(__wb_cluster_extent(0), __wb_cluster_extent(1), __wb_cluster_extent(2));
}

#define __WB_SCOPES(name, T)                                          \
    __WB T name##_block(T* p, T value) { return name(p, value); }     \
    __WB T name##_system(T* p, T value) { return name(p, value); }
#define __WB_ATOMIC(name, builtin, T)                                             \
    __WB T name(T* p, T value) { return builtin(p, value, __ATOMIC_RELAXED); }    \
    __WB_SCOPES(name, T)
#define __WB_INTEGER_ATOMICS(T)                                                   \
    __WB_ATOMIC(atomicAdd, __atomic_fetch_add, T)                                 \
    __WB_ATOMIC(atomicExch, __atomic_exchange_n, T)                               \
    __WB_ATOMIC(atomicMin, __atomic_fetch_min, T)                                 \
    __WB_ATOMIC(atomicMax, __atomic_fetch_max, T)                                 \
    __WB_ATOMIC(atomicAnd, __atomic_fetch_and, T)                                 \
    __WB_ATOMIC(atomicOr, __atomic_fetch_or, T)                                   \
    __WB_ATOMIC(atomicXor, __atomic_fetch_xor, T)                                 \
    __WB T atomicCAS(T* p, T expected, T value) {                                 \
        return __sync_val_compare_and_swap(p, expected, value);                   \
    }
__WB_INTEGER_ATOMICS(int)
__WB_INTEGER_ATOMICS(unsigned)
__WB_INTEGER_ATOMICS(unsigned long long)
__WB_ATOMIC(atomicSub, __atomic_fetch_sub, int)
__WB_ATOMIC(atomicSub, __atomic_fetch_sub, unsigned)
__WB_ATOMIC(atomicMin, __atomic_fetch_min, long long)
__WB_ATOMIC(atomicMax, __atomic_fetch_max, long long)
__WB_ATOMIC(atomicAdd, __atomic_fetch_add, float)
__WB_ATOMIC(atomicAdd, __atomic_fetch_add, double)
__WB unsigned short atomicCAS(unsigned short* p, unsigned short expected, unsigned short value) {
    return __sync_val_compare_and_swap(p, expected, value);
}
__WB float atomicExch(float* p, float value) {
    return __int_as_float(atomicExch((int*)p, __float_as_int(value)));
}
__WB unsigned atomicInc(unsigned* p, unsigned last) { return __nvvm_atom_inc_gen_ui(p, last); }
__WB unsigned atomicDec(unsigned* p, unsigned last) { return __nvvm_atom_dec_gen_ui(p, last); }
