// Makes the mistakes that its argument names. A comment gives the kind of finding at its line.
#include <stdio.h>

__global__ void put(float* x, int at) {
    x[at] = 1;  // kernel
    if (at == 3) printf("lost");
}

struct Pair { float *host, *device; };
__global__ void put_second(Pair pair) { pair.device[64] = 1; }

int deep(int n) { return deep(n + 1) + 1; }  // stack: crash

int main(int, char** argv) {
    float local[4], *heap = (float*)malloc(64), *device, *managed, *pinned, *freed, *other;
    cudaMalloc(&device, 256), cudaMallocManaged(&managed, 64), cudaMallocHost(&pinned, 64);
    cudaMalloc(&freed, 64), cudaMalloc(&other, 64), cudaFree(freed);
    auto is = [&](const char* name) { return !strcmp(argv[1], name); };
    if (is("calls")) {
        cudaMemcpy(device, heap, 64, cudaMemcpyDeviceToHost);  // calls: copy_direction
        cudaMemcpy(other, device, 256, cudaMemcpyDeviceToDevice);  // calls: copy_size
        cudaMemcpy(heap, device, 256, cudaMemcpyDeviceToHost);  // calls: copy_size
        cudaMemcpy(local, device, 256, cudaMemcpyDeviceToHost);  // calls: copy_size
        cudaMemcpy(other, heap, 16 /* sizeof? */, cudaMemcpyHostToDevice);  // calls: copy_size
        put<<<1, 1>>>(other, 0);
        cudaMemcpy(heap, freed, 64, cudaMemcpyDeviceToHost);  // calls: use_after_free
        cudaMemset(heap, 0, 64);  // calls: host_pointer
        cudaMalloc(&((Pair*)device)->device, 64);  // calls: device_pointer
        cudaMalloc(&((Pair*)freed)->device, 64);  // calls: use_after_free
        cudaFree(freed);  // calls: double_free
        cudaFree(heap);  // calls: invalid_free
        cudaFree(pinned);  // calls: invalid_free
        put<<<1, 2048>>>(device, 0), cudaGetLastError();
        for (int i = 0; i < 3; ++i) put<<<0, 32>>>(device, 0);  // calls: unchecked_launch
        put<<<1, 1>>>(managed, 0);
        local[0] = managed[0];  // calls: unsynchronized
        cudaMemcpyAsync(pinned, device, 32, cudaMemcpyDeviceToHost);
        pinned[8] = 1;
        cudaDeviceSynchronize();
        cudaMemcpyAsync(pinned, device, 64, cudaMemcpyDeviceToHost);
        local[0] = pinned[0];  // calls: unsynchronized
        put<<<1, 1>>>(device, 3);  // calls: unsynchronized
    }
    if (is("short")) {
        float* four;
        cudaMalloc(&four, 16), put<<<1, 1>>>(four, 0);
        cudaMemcpy(local, four, 4, cudaMemcpyDeviceToHost);  // warns: in elements
        cudaMemcpy(four, local, 1 * sizeof(float), cudaMemcpyHostToDevice);
        cudaMemcpy(other, heap, sizeof heap, cudaMemcpyHostToDevice);  // warns: sizeof of a pointer
    }
    if (is("read")) printf("before\n%g", device[3]);  // read: device_pointer
    if (is("library")) memcpy(heap, device, strlen(argv[1]));  // library: device_pointer
    if (is("stale")) cudaFree(managed), managed[0] = 1;  // stale: use_after_free
    if (is("free")) free(device);  // free: invalid_free
    if (is("host")) put<<<1, 1>>>(heap, 1);  // host: host_pointer
    if (is("freed")) put<<<1, 1>>>(freed, 1);  // freed: use_after_free
    if (is("before")) put<<<1, 1>>>(other - 1, 0);
    if (is("freed_before")) put<<<1, 1>>>(freed - 1, 1);  // freed_before: use_after_free
    if (is("beside")) cudaHostRegister(local, 8, 0), put<<<1, 1>>>(local + 3, 0);  // beside: host_pointer
    if (is("offsets")) {
        cudaMemcpy(other - 1, heap, 64, cudaMemcpyHostToDevice);  // offsets: copy_size
        cudaFree(other - 1);  // offsets: invalid_free
        other[-1] = 1;  // offsets: device_pointer
    }
    if (is("bounds")) put<<<1, 1>>>(device, 64);
    if (is("unused")) put_second<<<1, 1>>>({heap, device});
    if (is("stack")) deep(0);
    if (is("loop")) for (volatile int i = puts("looping");;) i = 0;  // loop: timeout
}
