// What nvcc gets from the host's <sys/types.h>.
#pragma once
typedef ptrdiff_t ssize_t;
typedef unsigned short ushort;
typedef unsigned long ulong;
