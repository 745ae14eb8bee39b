#pragma once
#include <narrow_floats.h>
__WB_NARROW_FLOAT(__half, __half2, half, 5)
typedef __half half;
typedef __half2 half2;
