// What all the ways to copy asynchronously share.
#pragma once
#pragma clang system_header

#if __has_include(<cuda/__memory/aligned_size.h>)
#include <cuda/__memory/aligned_size.h>
#elif __has_include(<cuda/__barrier/aligned_size.h>)
#include <cuda/__barrier/aligned_size.h>
#else
namespace cuda {
template <size_t _Alignment> struct aligned_size_t {
    size_t value;
    __WB constexpr explicit aligned_size_t(size_t __bytes) : value(__bytes) {}
    __WB constexpr operator size_t() const { return value; }
};
}  // namespace cuda
#endif

template <class _Size> constexpr unsigned __wb_promised = 1;
template <size_t _N> constexpr unsigned __wb_promised<cuda::aligned_size_t<_N>> = _N < 16 ? _N : 16;

// The threads take pieces in turn, each as wide as the addresses allow.
template <class _Size>
__WB void __wb_copy_together(unsigned __rank, unsigned __threads, void* __to, const void* __from,
                             _Size __size) {
    size_t __bytes = __size, __bits = (size_t)__to | (size_t)__from | __bytes | 16;
    unsigned __width = __wb_promised<_Size> > 1 ? __wb_promised<_Size> : __bits & -__bits;
    for (size_t __at = (size_t)__rank * __width; __at < __bytes; __at += __threads * __width)
        __wb_copy((char*)__to + __at, (const char*)__from + __at, __width, __width, __width == 16);
}

__WB void __wb_finish_copies() { __wb_commit_copies(), __wb_await_copies(0); }
