// As under nvcc, a call such as sqrt(2) or pow(1.0f, 2.0) is worked out in double. The built-in
// overloads find it ambiguous. A call that they do resolve stays theirs.
#pragma once

template <class _Type, bool = __is_class(_Type) || __is_union(_Type) || __is_enum(_Type)>
struct __wb_widened {};
template <class _Type> struct __wb_widened<_Type, false> { typedef double type; };

// A pack gives way to any template of the program's own.
#define __WB_MIXED(_name)                                                                       \
    template <class... _Types>                                                                  \
    __device__ decltype((void)(_name)(_Types()...)) __wb_resolves_##_name(int);                 \
    template <class...> __device__ int __wb_resolves_##_name(...);                              \
    template <class... _Types,                                                                  \
              class _Result = decltype((_name)(typename __wb_widened<_Types>::type()...)),      \
              class = decltype(+__wb_resolves_##_name<_Types...>(0))>                           \
    __device__ _Result(_name)(_Types... __values) { return (_name)((double)__values...); }

__WB_MIXED(acos) __WB_MIXED(acosh) __WB_MIXED(asin) __WB_MIXED(asinh) __WB_MIXED(atan)
__WB_MIXED(atan2) __WB_MIXED(atanh) __WB_MIXED(cbrt) __WB_MIXED(ceil) __WB_MIXED(copysign)
__WB_MIXED(cos) __WB_MIXED(cosh) __WB_MIXED(erf) __WB_MIXED(erfc) __WB_MIXED(exp)
__WB_MIXED(exp2) __WB_MIXED(expm1) __WB_MIXED(fabs) __WB_MIXED(fdim) __WB_MIXED(floor)
__WB_MIXED(fma) __WB_MIXED(fmax) __WB_MIXED(fmin) __WB_MIXED(fmod) __WB_MIXED(hypot)
__WB_MIXED(ilogb) __WB_MIXED(isfinite) __WB_MIXED(isinf) __WB_MIXED(isnan) __WB_MIXED(ldexp)
__WB_MIXED(lgamma) __WB_MIXED(llrint) __WB_MIXED(llround) __WB_MIXED(log) __WB_MIXED(log10)
__WB_MIXED(log1p) __WB_MIXED(log2) __WB_MIXED(logb) __WB_MIXED(lrint) __WB_MIXED(lround)
__WB_MIXED(nearbyint) __WB_MIXED(nextafter) __WB_MIXED(pow) __WB_MIXED(remainder) __WB_MIXED(rint)
__WB_MIXED(round) __WB_MIXED(scalbn) __WB_MIXED(signbit) __WB_MIXED(sin) __WB_MIXED(sinh)
__WB_MIXED(sqrt) __WB_MIXED(tan) __WB_MIXED(tanh) __WB_MIXED(tgamma) __WB_MIXED(trunc)
#undef __WB_MIXED
