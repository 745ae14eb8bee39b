#ifndef RAND_MAX
#define RAND_MAX 2147483647
#endif
