// Blocks and clusters. Tiles and grid-wide barriers are not modelled, so using them does not compile.
#pragma once
#pragma clang system_header

namespace cooperative_groups {

struct thread_block {
    static __WB void sync() { __syncthreads(); }
    static __WB unsigned num_threads() { return blockDim.x * blockDim.y * blockDim.z; }
    static __WB unsigned size() { return num_threads(); }
    static __WB unsigned thread_rank() {
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }
    static __WB dim3 group_index() { return blockIdx; }
    static __WB dim3 thread_index() { return threadIdx; }
    static __WB dim3 dim_threads() { return blockDim; }
    static __WB dim3 group_dim() { return blockDim; }
};

struct cluster_group {
    static __WB void sync() { __wb_cluster_barrier(); }
    static __WB unsigned num_blocks() { return __clusterSizeInBlocks(); }
    static __WB unsigned block_rank() { return __clusterRelativeBlockRank(); }
    static __WB dim3 dim_blocks() { return __clusterDim(); }
    static __WB unsigned num_threads() { return num_blocks() * thread_block::size(); }
    static __WB unsigned size() { return num_threads(); }
    static __WB unsigned thread_rank() {
        return block_rank() * thread_block::size() + thread_block::thread_rank();
    }
    template <class _Type> static __WB _Type* map_shared_rank(_Type* __pointer, int __rank) {
        return (_Type*)__wb_map_shared((const void*)__pointer, __rank);
    }
};

__WB thread_block this_thread_block() { return {}; }
__WB cluster_group this_cluster() { return {}; }
template <class _Group> __WB void sync(const _Group& __group) { __group.sync(); }

}  // namespace cooperative_groups
