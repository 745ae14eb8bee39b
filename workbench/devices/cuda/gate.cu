// Holds a stream until the host has queued the work behind it, so that host time is not timed.
// It gives up after a tenth of a second, since a host that waits for the GPU would never open it.
extern "C" __global__ void gate(const volatile unsigned* opened, unsigned ticket) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (*opened != ticket && now - start < 100000000ull);
}
