// Lasts a set number of cycles, whatever the state of the caches.
extern "C" __global__ void spin(long long cycles) {
    const long long start = clock64();
    while (clock64() - start < cycles) {}
}
