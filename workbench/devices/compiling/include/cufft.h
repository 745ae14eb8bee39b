// The types that kernels share with cuFFT. Its functions are host code.
#pragma once
#if __has_include(<cuComplex.h>)
#include <cuComplex.h>
#endif
typedef float cufftReal;
typedef double cufftDoubleReal;
typedef float2 cufftComplex;
typedef double2 cufftDoubleComplex;
