// Correct uses of pointers that lie outside their arrays. Each prints a sum.
#include <stdio.h>

const int N = 128;
struct Range { float *first, *end; };
__device__ float* kept;
__managed__ float table[N];

__global__ void add(float* x, int first) { x[first + (int)threadIdx.x] += 1; }
__global__ void add_range(Range r) { for (float* p = r.first + 1; p != r.end; ++p) *p += 1; }
__global__ void add_stored(const Range* r) { r->first[1 + threadIdx.x] += 1; }
__global__ void add_number(size_t x) { ((float*)x)[1 + threadIdx.x] += 1; }
__global__ void keep(float* x, Range* r) { kept = x - 1, r->first = x - 1, r->end = x + N + 1; }
__global__ void add_kept(const Range* r) { kept[1 + threadIdx.x] += r->end - r->first - N - 1; }

int main() {
    float *x, *other, *managed, *host = (float*)calloc(N, sizeof(float));
    Range *stored, range;
    // These are 512 bytes each, so with no room between them one would start where another ends.
    cudaMalloc(&x, N * sizeof(float)), cudaMalloc(&other, N * sizeof(float));
    cudaMalloc(&stored, sizeof(Range)), cudaMallocManaged(&managed, N * sizeof(float));
    auto show = [&](const char* name, float* array) {
        float values[N], sum = 0;
        cudaDeviceSynchronize();
        cudaMemcpy(values, array, sizeof values, cudaMemcpyDefault);
        for (float each : values) sum += each;
        printf("%s %g\n", name, sum);
    };
    cudaMemset(x, 0, N * sizeof(float)), cudaMemset(other, 0, N * sizeof(float));
    memset(managed, 0, N * sizeof(float));

    add<<<1, N>>>(x - 1, 1), show("first", x);
    add<<<1, N>>>(other - 1, 1), show("second", other);
    add<<<1, N>>>(other - 1000000, 1000000), show("far before", other);
    add<<<1, N>>>(x + N + 1000, -N - 1000), show("far past", x);
    add_range<<<1, 1>>>({x - 1, x + N}), show("struct", x);
    add<<<1, N>>>(managed - 1, 1), show("managed", managed);

    range = {other - 1, other + N};
    cudaMemcpy(stored, &range, sizeof range, cudaMemcpyHostToDevice);
    add_stored<<<1, N>>>(stored), show("stored", other);
    add_number<<<1, N>>>((size_t)(other - 1)), show("integer", other);
    keep<<<1, 1>>>(x, stored);
    add_stored<<<1, N>>>(stored), show("stored by a kernel", x);
    add_kept<<<1, N>>>(stored), show("variable", x);

    add_range<<<1, 1>>>({table - 1, table + N}), show("managed variable", table);
    cudaHostRegister(host, N * sizeof(float), cudaHostRegisterMapped);
    add_range<<<1, 1>>>({host - 1, host + N}), show("registered", host);
    return cudaDeviceSynchronize();
}
