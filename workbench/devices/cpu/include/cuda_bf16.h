#pragma once
#include <narrow_floats.h>
__WB_NARROW_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, 8)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
