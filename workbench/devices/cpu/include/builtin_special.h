// The math functions that the hosts' C libraries lack, or give less exactly than a GPU.
#pragma once

// glibc's cube root can be three steps off. One step of Newton's method fixes it.
__WB double __wb_cbrt(double x) {
    double root = __wb_libm_cbrt(x);
    return __wb_is_ordinary(x) ? root - (root - x / (root * root)) / 3 : root;
}
__WB_UNARY(cbrt, __wb_cbrt(x))
__WB_UNARY(rcbrt, 1 / __wb_cbrt(x))

// sin(pi x + quarters pi / 2). Whole quarter turns come off exactly, so the zeros are exact.
__WB double __wb_sinpi(double x, int quarters) {
    double turn = fmod(x, 2.0), whole = rint(2 * turn), rest = turn - whole / 2;
    int quadrant = (int)whole + quarters;
    if (rest == 0 && !(quadrant & 1)) return quarters ? 0 : copysign(0.0, x);
    double angle = fma(rest, 3.141592653589793, rest * 1.2246467991473532e-16);
    double value = quadrant & 1 ? cos(angle) : sin(angle);
    return quadrant & 2 ? -value : value;
}
__WB_UNARY(sinpi, __wb_sinpi(x, 0))
__WB_UNARY(cospi, __wb_sinpi(x, 1))
__WB_WEAK void sincospi(double x, double* s, double* c) { *s = sinpi(x), *c = cospi(x); }
__WB_WEAK void sincospi(float x, float* s, float* c) { *s = sinpi(x), *c = cospi(x); }
__WB_WEAK void sincospif(float x, float* s, float* c) { sincospi(x, s, c); }

__WB_WEAK double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
__WB_WEAK double norm4d(double x, double y, double z, double w) {
    return hypot(hypot(x, y), hypot(z, w));
}
// A length that overflows can still have a reciprocal.
__WB_WEAK double rnorm4d(double x, double y, double z, double w) {
    double length = norm4d(x, y, z, w);
    return isinf(length) ? 0.25 / norm4d(x / 4, y / 4, z / 4, w / 4) : 1 / length;
}
__WB_WEAK double rnorm3d(double x, double y, double z) { return rnorm4d(x, y, z, 0); }
__WB_WEAK double rhypot(double x, double y) { return rnorm4d(x, y, 0, 0); }
__WB_WEAK float rhypotf(float x, float y) { return rhypot(x, y); }
__WB_WEAK float norm3df(float x, float y, float z) { return norm3d(x, y, z); }
__WB_WEAK float rnorm3df(float x, float y, float z) { return rnorm3d(x, y, z); }
__WB_WEAK float norm4df(float x, float y, float z, float w) { return norm4d(x, y, z, w); }
__WB_WEAK float rnorm4df(float x, float y, float z, float w) { return rnorm4d(x, y, z, w); }
template <class T> __WB double __wb_norm(int count, const T* p, double scale = 1) {
    double length = 0;
    for (int i = 0; i < count; i++) length = hypot(length, scale * p[i]);
    return length;
}
__WB_WEAK double norm(int count, const double* p) { return __wb_norm(count, p); }
__WB_WEAK double rnorm(int count, const double* p) {
    double length = __wb_norm(count, p);
    return isinf(length) ? 0x1p-32 / __wb_norm(count, p, 0x1p-32) : 1 / length;
}
__WB_WEAK float normf(int count, const float* p) { return __wb_norm(count, p); }
__WB_WEAK float rnormf(int count, const float* p) { return 1 / __wb_norm(count, p); }

__WB double __wb_erfcx(double x) {
    if (x < -27) return __builtin_inf();
    if (x < 25) {
        // exp would magnify the rounding error of the square.
        double square = x * x, value = exp(square) * erfc(x);
        return isinf(value) ? value : fma(value, fma(x, x, -square), value);
    }
    double sum = 1;
    for (int k = 15; k > 0; k -= 2) sum = 1 - sum * k / (2 * x * x);
    return 0.5641895835477563 * sum / x;
}
__WB_UNARY(erfcx, __wb_erfcx(x))

// Solves erf(x) = p by Newton's method. q is 1 - |p|, and the smaller of the two must be exact.
__WB double __wb_erfinv(double p, double q) {
    if (!(q > 0)) return q == 0 ? p * __builtin_inf() : __builtin_nan("");
    constexpr double half_root_pi = 0.886226925452758;
    double x = q > 0.5 ? half_root_pi * fabs(p) : sqrt(-log(q));
    for (int step = 0; step < 6; step++) {
        if (q > 0.5) {
            x -= half_root_pi * (erf(x) - fabs(p)) * exp(x * x);
        } else {
            // The logarithm of erfc is nearly a parabola, and does not underflow.
            double scaled = erfcx(x);
            double excess = q > 1e-280 ? log(erfc(x) / q) : log(scaled) - log(q) - x * x;
            x += half_root_pi * excess * scaled;
        }
    }
    return copysign(x, p);
}
__WB_UNARY(erfinv, __wb_erfinv(x, 1 - fabs(x)))
__WB_UNARY(erfcinv, __wb_erfinv(1 - x, x > 1 ? 2 - x : x))
__WB_UNARY(normcdfinv, 0 - 1.4142135623730951 * erfcinv(2 * x))

// Far in the tail, erfc would magnify the rounding error of its argument.
__WB double __wb_normcdf(double x) {
    double z = -0.7071067811865476 * x, value = 0.5 * erfc(z);
    if (!(z > 0.5 && z < 30)) return value;
    double lost = fma(-0.7071067811865476, x, -z) + 4.833646656726457e-17 * x;
    return value - lost * 0.5641895835477563 * exp(-z * z);
}
__WB_UNARY(normcdf, __wb_normcdf(x))

extern "C" {
__device__ double __wb_bessel_j(int order, double x, double sine, double cosine);
__device__ double __wb_bessel_y(int order, double x, double sine, double cosine, double logarithm);
__device__ double __wb_bessel_i(int order, double x, double root_of_exp);
}
__WB_WEAK double jn(int n, double x) { return __wb_bessel_j(n, x, sin(fabs(x)), cos(x)); }
__WB_WEAK double yn(int n, double x) { return __wb_bessel_y(n, x, sin(x), cos(x), log(x)); }
__WB_WEAK float jn(int n, float x) { return jn(n, (double)x); }
__WB_WEAK float yn(int n, float x) { return yn(n, (double)x); }
__WB_WEAK float jnf(int n, float x) { return jn(n, x); }
__WB_WEAK float ynf(int n, float x) { return yn(n, x); }
__WB_UNARY(j0, jn(0, x)) __WB_UNARY(j1, jn(1, x))
__WB_UNARY(y0, yn(0, x)) __WB_UNARY(y1, yn(1, x))
__WB_UNARY(cyl_bessel_i0, __wb_bessel_i(0, x, exp(fabs(x) / 2)))
__WB_UNARY(cyl_bessel_i1, __wb_bessel_i(1, x, exp(fabs(x) / 2)))
