// The kernels that timing puts around the user's work. Every parameter is 64 bits wide.
typedef unsigned long long u64;

static __device__ u64 nanoseconds() {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// Holds a stream until the host has queued the work behind it, so that host time is not timed.
// It gives up after a tenth of a second, since a host that waits for the GPU would never open it.
extern "C" __global__ void gate(const volatile u64* opened, u64 ticket) {
    const u64 start = nanoseconds();
    while (*opened < ticket && nanoseconds() - start < 100000000ull) {}
}

extern "C" __global__ void stamp(u64* time) { *time = nanoseconds(); }

// Gives the longest time that the GPU was taken from this kernel, the time that it ran, and the
// cycles in that time.
extern "C" __global__ void watch(u64* report, u64 span) {
    const u64 start = nanoseconds(), first_cycle = clock64();
    u64 last = start, longest = 0;
    while (last - start < span) {
        const u64 now = nanoseconds();
        longest = max(longest, now - last);
        last = now;
    }
    report[0] = longest;
    report[1] = last - start;
    report[2] = clock64() - first_cycle;
}

// The source is read as streaming data, so that it pushes little else out of the cache.
extern "C" __global__ void restore(char* live, const char* saved, u64 size) {
    const u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
    const u64 chunks = ((u64)live | (u64)saved) % 16 ? 0 : size / 16;
    for (u64 i = first; i < chunks; i += step) ((uint4*)live)[i] = __ldcs((const uint4*)saved + i);
    for (u64 i = 16 * chunks + first; i < size; i += step) live[i] = __ldcs(saved + i);
}

// Empties the cache by reading. Writing would leave dirty lines for the timed work to write back.
extern "C" __global__ void flush(uint4* zeros, u64 chunks) {
    const u64 first = (u64)blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
    unsigned seen = 0;
    for (u64 i = first; i < chunks; i += step) {
        const uint4 chunk = __ldcg(zeros + i);
        seen |= chunk.x | chunk.y | chunk.z | chunk.w;
    }
    if (seen) zeros->x = 0;
}
