// The math library. Float functions round a double result, so hosts agree with each other.
// The fast intrinsics (__expf) are therefore more exact here than on a GPU.
#pragma once

#define __WB_UNARY(name, value)                     \
    __WB double name(double x) { return value; }    \
    __WB float name##f(float x) { return name((double)x); } \
    __WB float name(float x) { return name##f(x); }
#define __WB_BINARY(name, value)                                                  \
    __WB double name(double x, double y) { return value; }                        \
    __WB float name##f(float x, float y) { return name((double)x, (double)y); }   \
    __WB float name(float x, float y) { return name##f(x, y); }                   \
    template <class T, class U> __WB decltype(T() + U() + 0.0) name(T x, U y) {   \
        return name((double)x, (double)y);                                        \
    }
#define __WB_LIBM1(name)                                     \
    extern "C" __device__ double __wb_libm_##name(double);   \
    __WB_UNARY(name, __wb_libm_##name(x))
#define __WB_LIBM2(name)                                             \
    extern "C" __device__ double __wb_libm_##name(double, double);   \
    __WB_BINARY(name, __wb_libm_##name(x, y))

__WB_LIBM1(acos) __WB_LIBM1(acosh) __WB_LIBM1(asin) __WB_LIBM1(asinh) __WB_LIBM1(atan)
__WB_LIBM1(atanh) __WB_LIBM1(cbrt) __WB_LIBM1(ceil) __WB_LIBM1(cos) __WB_LIBM1(cosh)
__WB_LIBM1(erf) __WB_LIBM1(erfc) __WB_LIBM1(exp) __WB_LIBM1(exp2) __WB_LIBM1(expm1)
__WB_LIBM1(floor) __WB_LIBM1(lgamma) __WB_LIBM1(log) __WB_LIBM1(log10) __WB_LIBM1(log1p)
__WB_LIBM1(log2) __WB_LIBM1(nearbyint) __WB_LIBM1(rint) __WB_LIBM1(round) __WB_LIBM1(sin)
__WB_LIBM1(sinh) __WB_LIBM1(tan) __WB_LIBM1(tanh) __WB_LIBM1(tgamma) __WB_LIBM1(trunc)
__WB_LIBM2(atan2) __WB_LIBM2(fdim) __WB_LIBM2(fmod) __WB_LIBM2(hypot) __WB_LIBM2(pow)
__WB_LIBM2(remainder)

__WB_UNARY(fabs, __builtin_fabs(x))
__WB_UNARY(sqrt, __builtin_sqrt(x))
__WB_UNARY(rsqrt, 1 / __builtin_sqrt(x))
__WB_UNARY(exp10, pow(10.0, x))
__WB_UNARY(sinpi, sin(3.14159265358979323846 * fmod(x, 2.0)))
__WB_UNARY(cospi, cos(3.14159265358979323846 * fmod(x, 2.0)))
__WB_UNARY(normcdf, 0.5 * erfc(-0.70710678118654752440 * x))
__WB_BINARY(copysign, __builtin_copysign(x, y))
__WB_BINARY(fmax, x > y || y != y ? x : y)
__WB_BINARY(fmin, x < y || y != y ? x : y)

extern "C" __device__ double __wb_libm_fma(double, double, double);
extern "C" __device__ float __wb_libm_fmaf(float, float, float);
extern "C" __device__ double __wb_libm_ldexp(double, int);
__WB double fma(double x, double y, double z) { return __wb_libm_fma(x, y, z); }
__WB float fmaf(float x, float y, float z) { return __wb_libm_fmaf(x, y, z); }
__WB float fma(float x, float y, float z) { return fmaf(x, y, z); }
__WB double ldexp(double x, int power) { return __wb_libm_ldexp(x, power); }
__WB float ldexpf(float x, int power) { return __wb_libm_ldexp(x, power); }
__WB float pow(float x, int power) { return powf(x, power); }
__WB void sincos(double x, double* s, double* c) { *s = sin(x), *c = cos(x); }
__WB void sincosf(float x, float* s, float* c) { *s = sinf(x), *c = cosf(x); }
__WB float modff(float x, float* whole) { return *whole = truncf(x), x - *whole; }
__WB float norm3df(float x, float y, float z) { return hypot(hypot((double)x, y), z); }
__WB long lrintf(float x) { return rintf(x); }
__WB long lroundf(float x) { return roundf(x); }
__WB bool isnan(double x) { return x != x; }
__WB bool isinf(double x) { return fabs(x) == __builtin_inf(); }
__WB bool isfinite(double x) { return fabs(x) < __builtin_inf(); }
__WB bool signbit(double x) { return __builtin_bit_cast(long long, x) < 0; }

#define __WB_MIN_MAX(Result, T, U)                                          \
    __WB Result min(T a, U b) { return (Result)a < (Result)b ? a : b; }     \
    __WB Result max(T a, U b) { return (Result)a > (Result)b ? a : b; }
#define __WB_INTEGER(T)                          \
    __WB_MIN_MAX(T, T, T)                        \
    __WB_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    __WB_MIN_MAX(unsigned T, unsigned T, T)      \
    __WB_MIN_MAX(unsigned T, T, unsigned T)      \
    __WB T abs(T x) { return x < 0 ? -x : x; }
#define __WB_REAL(Result, T, U)                                         \
    __WB Result min(T a, U b) { return fmin((Result)a, (Result)b); }    \
    __WB Result max(T a, U b) { return fmax((Result)a, (Result)b); }
__WB_INTEGER(int) __WB_INTEGER(long) __WB_INTEGER(long long)
__WB_REAL(float, float, float) __WB_REAL(double, double, double)
__WB_REAL(double, float, double) __WB_REAL(double, double, float)
__WB float abs(float x) { return fabsf(x); }
__WB double abs(double x) { return fabs(x); }
__WB long long llabs(long long x) { return abs(x); }

__WB float __expf(float x) { return expf(x); }
__WB float __exp10f(float x) { return exp10f(x); }
__WB float __logf(float x) { return logf(x); }
__WB float __log2f(float x) { return log2f(x); }
__WB float __log10f(float x) { return log10f(x); }
__WB float __sinf(float x) { return sinf(x); }
__WB float __cosf(float x) { return cosf(x); }
__WB float __tanf(float x) { return tanf(x); }
__WB float __powf(float x, float y) { return powf(x, y); }
__WB void __sincosf(float x, float* s, float* c) { sincosf(x, s, c); }
__WB float __fdividef(float x, float y) { return x / y; }
__WB float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__WB float __fadd_rn(float x, float y) { return x + y; }
__WB float __fsub_rn(float x, float y) { return x - y; }
__WB float __fmul_rn(float x, float y) { return x * y; }
__WB float __fdiv_rn(float x, float y) { return x / y; }
__WB float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__WB float __frcp_rn(float x) { return 1 / x; }
__WB float __fsqrt_rn(float x) { return sqrtf(x); }
__WB float __frsqrt_rn(float x) { return rsqrtf(x); }
__WB int __float2int_rn(float x) { return rintf(x); }
__WB int __float2int_rz(float x) { return x; }
__WB int __float2int_rd(float x) { return floorf(x); }
__WB int __float2int_ru(float x) { return ceilf(x); }
__WB unsigned __float2uint_rn(float x) { return rintf(x); }
__WB float __int2float_rn(int x) { return x; }

__WB int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__WB unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__WB float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__WB float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__WB long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__WB double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

__WB int __popc(unsigned x) { return __builtin_popcount(x); }
__WB int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__WB int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__WB int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__WB int __ffs(int x) { return x ? __builtin_ctz(x) + 1 : 0; }
__WB int __ffsll(long long x) { return x ? __builtin_ctzll(x) + 1 : 0; }
__WB unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__WB unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__WB int __mulhi(int x, int y) { return (long long)x * y >> 32; }
__WB unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
__WB int __mul24(int x, int y) { return (x << 8 >> 8) * (y << 8 >> 8); }
__WB unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
