// CUDA's math for host code that newer C libraries declare, and older ones do not define.
#define _GNU_SOURCE
#include <math.h>

// A program may bring its own.
#define WEAK __attribute__((weak))
WEAK double rsqrt(double x) { return 1 / sqrt(x); }
WEAK float rsqrtf(float x) { return 1 / sqrt(x); }
WEAK double sinpi(double x) { return x == rint(x) ? 0 * x : sin(M_PI * remainder(x, 2)); }
WEAK float sinpif(float x) { return sinpi(x); }
WEAK double cospi(double x) { return sinpi(0.5 - fabs(remainder(x, 2))); }
WEAK float cospif(float x) { return cospi(x); }
