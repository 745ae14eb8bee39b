// out = a * x + y, and the kernel that carries a gradient from out back to x and y.
#include <workbench.cuh>

__global__ void saxpy_differentiable(wb::bounds<1> b, float a, const float* x, const float* y,
                                     float* out) {
    for (auto i : wb::items(b)) out[i] = a * x[i] + y[i];
}

// Gradients are added, since a value may have been used more than once. A scalar is passed by
// value, so adj_a only holds a's place.
__global__ void saxpy_backward(wb::bounds<1> b, float a, const float* x, const float* y, float* out,
                               float adj_a, float* adj_x, float* adj_y, const float* adj_out) {
    for (auto i : wb::items(b)) {
        adj_x[i] += a * adj_out[i];
        adj_y[i] += adj_out[i];
    }
}
