// What a kernel needs from this header is built in, but for the constants that it brings along.
#include <limits.h>
#include <math.h>
