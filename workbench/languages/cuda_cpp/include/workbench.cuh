// Bounds kernels: take wb::bounds<N> first, and let the launch fill it in from `dim`.
//
//     __global__ void scale(wb::bounds<2> b, float* x) {
//         for (auto item : wb::items(b)) x[item] *= item[0];   // row-major index, and row
//     }
//
// The loop runs at most once in a thread, or strides over the grid when the kernel is registered
// with grid_stride=True. Names here start with an underscore where a user's macro might clash.
#pragma once

#ifndef WB_GRID_STRIDE
#define WB_GRID_STRIDE 0
#endif

namespace wb {

template <int _Rank>
struct bounds {
    static_assert(1 <= _Rank && _Rank <= 4, "wb::bounds has 1 to 4 dimensions");
    long long shape[_Rank];
    long long size;
};

// One work item. It converts to its row-major index, and item[axis] is a coordinate.
template <int _Rank>
struct item {
    long long index;
    const long long* _shape;

    __device__ operator long long() const { return index; }

    __device__ long long operator[](int _axis) const {
        unsigned long long _rest = index;
        for (int _inner = _Rank - 1; _inner > _axis; --_inner) _rest /= _shape[_inner];
        return _axis == 0 ? _rest : _rest % _shape[_axis];
    }
};

// This thread's rank among all threads of the launch. Its first work item has this index.
__device__ inline long long thread_index() {
    unsigned long long _block = blockIdx.z;
    _block = (_block * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return _block * blockDim.x + threadIdx.x;
}

template <int _Rank>
struct _items {
    unsigned long long _next, _end;
    const long long* _shape;

    __device__ _items begin() const { return *this; }
    __device__ int end() const { return 0; }
    __device__ bool operator!=(int) const { return _next < _end; }
    __device__ item<_Rank> operator*() const { return {(long long)_next, _shape}; }
    __device__ void operator++() {
        _next = WB_GRID_STRIDE ? _next + (unsigned long long)gridDim.x * blockDim.x : _end;
    }
};

// The work items of this thread, for a range-based for.
template <int _Rank>
__device__ _items<_Rank> items(const bounds<_Rank>& _all) {
    return {(unsigned long long)thread_index(), (unsigned long long)_all.size, _all.shape};
}

}  // namespace wb
