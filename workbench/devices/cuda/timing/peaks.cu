// Work that runs as fast as a GPU can do it. Every parameter is 64 bits wide.
typedef unsigned long long u64;

extern "C" __global__ void copy(uint4* to, const uint4* from) {
    const u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

// Each round is 256 multiply-adds a thread, in eight chains that do not wait for each other.
template <class T>
__device__ void multiply_add(T* out, u64 rounds) {
    T chains[8], sum = 0;
    for (int c = 0; c < 8; ++c) chains[c] = threadIdx.x + c;
    for (unsigned round = 0; round < rounds; ++round)
#pragma unroll
        for (int step = 0; step < 256; ++step) chains[step % 8] = chains[step % 8] * T(0.5) + T(1);
    for (int c = 0; c < 8; ++c) sum += chains[c];
    if (sum < 0) *out = sum;
}

extern "C" __global__ void float32(float* out, u64 rounds) { multiply_add(out, rounds); }
extern "C" __global__ void float64(double* out, u64 rounds) { multiply_add(out, rounds); }
