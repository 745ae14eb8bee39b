// Kernels that only a compiler can tell from the host code around them.
#include <cstdio>
#include <string>
#include <type_traits>
#include <utility>

#ifndef STEP
#define STEP 1
#endif

struct Job {
    std::string name;
    static constexpr int lanes = 4;
    int size() const { return name.size(); }
};
template <class T, class = void> struct has_size : std::false_type {};
template <class T>
struct has_size<T, std::void_t<decltype(std::declval<T>().size())>> : std::true_type {};
const char* const labels[] = {"a", "b", "c"};

__global__ void fill(int* out) { *out = Job::lanes + 10 * has_size<Job>::value; }
__global__ void fill(int* out, int factor) { *out = factor * STEP; }
__global__ void norm(int* out) { *out = sizeof(labels) / sizeof(*labels); }
template <class F> __global__ void apply(int* out, F f) { *out = f(2); }
namespace {
__global__ void hidden(int* out) { *out = 7; }
}

int* allocated() {
    int* out;
    cudaMalloc(&out, sizeof(int));
    return out;
}

int main() {
    int* out[] = {allocated(), allocated(), allocated(), allocated(), allocated(), allocated()};
    int base = 40, got;
    fill<<<1, 1>>>(out[0]);
    fill<<<1, 1>>>(out[1], 5);
    norm<<<1, 1>>>(out[2]);
    apply<<<1, 1>>>(out[3], [=] __device__(int x) { return base + x; });
    apply<<<1, 1>>>(out[4], [=] __device__(int x) { return base * x; });
    hidden<<<1, 1>>>(out[5]);
    for (int* each : out) {
        cudaMemcpy(&got, each, sizeof(got), cudaMemcpyDeviceToHost);
        printf("%d ", got);
    }
}
