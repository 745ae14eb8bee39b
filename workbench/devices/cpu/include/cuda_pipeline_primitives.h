#pragma once
#pragma clang system_header

__WB void __pipeline_memcpy_async(void* __to, const void* __from, size_t __size,
                                  size_t __zeros = 0) {
    if ((__size != 4 && __size != 8 && __size != 16) || __zeros > __size || !__isShared(__to))
        __trap();
    __wb_copy(__to, __from, __size, __size - __zeros, __size == 16);
}
__WB void __pipeline_commit() { __wb_commit_copies(); }
__WB void __pipeline_wait_prior(size_t __pending) { __wb_await_copies(__pending); }
