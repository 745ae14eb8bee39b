// What half and bfloat16 share. The user's macros are defined by now, so names are reserved ones.
#pragma once
#pragma clang system_header

extern "C" __device__ unsigned __wb_narrow(double, int);  // rounds to so many exponent bits
extern "C" __device__ float __wb_widen(unsigned, int);

#define __WB_NARROW_OPERATOR(_Type, _Pair, _op, _name)                                        \
    __WB _Type operator _op(_Type __a, _Type __b) { return (double)__a _op(double) __b; }     \
    __WB _Type& operator _op##=(_Type& __a, _Type __b) { return __a = __a _op __b; }          \
    __WB _Pair operator _op(_Pair __a, _Pair __b) { return {__a.x _op __b.x, __a.y _op __b.y}; } \
    __WB _Pair& operator _op##=(_Pair& __a, _Pair __b) { return __a = __a _op __b; }          \
    __WB _Type _name(_Type __a, _Type __b) { return __a _op __b; }                            \
    __WB _Pair _name##2(_Pair __a, _Pair __b) { return __a _op __b; }
#define __WB_NARROW_COMPARISON(_Type, _op, _name)                                         \
    __WB bool operator _op(_Type __a, _Type __b) { return (float)__a _op(float) __b; }    \
    __WB bool _name(_Type __a, _Type __b) { return __a _op __b; }

#define __WB_NARROW_FLOAT(_Type, _Pair, _word, _exponent_bits)                                \
    struct _Type {                                                                            \
        unsigned short __x;                                                                   \
        _Type() = default;                                                                    \
        template <class _From, class = char[!__is_class(_From)]>                              \
        __WB _Type(_From __v) : __x(__wb_narrow(__v, _exponent_bits)) {}                      \
        __WB operator float() const { return __wb_widen(__x, _exponent_bits); }               \
    };                                                                                        \
    struct alignas(4) _Pair {                                                                 \
        _Type x, y;                                                                           \
        _Pair() = default;                                                                    \
        __WB _Pair(_Type __a, _Type __b) : x(__a), y(__b) {}                                  \
    };                                                                                        \
    __WB_NARROW_OPERATOR(_Type, _Pair, +, __hadd)                                             \
    __WB_NARROW_OPERATOR(_Type, _Pair, -, __hsub)                                             \
    __WB_NARROW_OPERATOR(_Type, _Pair, *, __hmul)                                             \
    __WB_NARROW_OPERATOR(_Type, _Pair, /, __hdiv)                                             \
    __WB_NARROW_COMPARISON(_Type, ==, __heq) __WB_NARROW_COMPARISON(_Type, !=, __hneu)        \
    __WB_NARROW_COMPARISON(_Type, <, __hlt) __WB_NARROW_COMPARISON(_Type, <=, __hle)          \
    __WB_NARROW_COMPARISON(_Type, >, __hgt) __WB_NARROW_COMPARISON(_Type, >=, __hge)          \
    __WB _Type operator-(_Type __a) { return -(float)__a; }                                   \
    __WB _Type __hneg(_Type __a) { return -__a; }                                             \
    __WB _Type __habs(_Type __a) { return fabsf(__a); }                                       \
    __WB _Type __hmax(_Type __a, _Type __b) { return fmaxf(__a, __b); }                       \
    __WB _Type __hmin(_Type __a, _Type __b) { return fminf(__a, __b); }                       \
    __WB _Type __hfma(_Type __a, _Type __b, _Type __c) {                                      \
        return (double)__a * (double)__b + (double)__c;                                       \
    }                                                                                         \
    __WB _Pair __hfma2(_Pair __a, _Pair __b, _Pair __c) {                                     \
        return {__hfma(__a.x, __b.x, __c.x), __hfma(__a.y, __b.y, __c.y)};                    \
    }                                                                                         \
    __WB _Type hexp(_Type __a) { return expf(__a); }                                          \
    __WB _Type hlog(_Type __a) { return logf(__a); }                                          \
    __WB _Type hsqrt(_Type __a) { return sqrtf(__a); }                                        \
    __WB _Type __float2##_word(float __v) { return __v; }                                     \
    __WB _Type __float2##_word##_rn(float __v) { return __v; }                                \
    __WB _Type __double2##_word(double __v) { return __v; }                                   \
    __WB float __##_word##2float(_Type __a) { return __a; }                                   \
    __WB _Pair make_##_word##2(_Type __a, _Type __b) { return {__a, __b}; }                   \
    __WB _Pair __floats2##_word##2_rn(float __a, float __b) { return {__a, __b}; }            \
    __WB _Pair __float2##_word##2_rn(float __a) { return {__a, __a}; }                        \
    __WB float2 __##_word##22float2(_Pair __a) { return {__a.x, __a.y}; }                     \
    __WB _Pair __float22##_word##2_rn(float2 __a) { return {__a.x, __a.y}; }                  \
    __WB _Type __int2##_word##_rn(int __v) { return __v; }                                    \
    __WB float __low2float(_Pair __a) { return __a.x; }                                       \
    __WB float __high2float(_Pair __a) { return __a.y; }                                      \
    /* Threads switch only at loops and barriers, so nothing comes between these steps. */    \
    __WB _Type atomicAdd(_Type* __p, _Type __v) {                                             \
        _Type __old = *__p;                                                                   \
        *__p = __old + __v;                                                                   \
        return __old;                                                                         \
    }
