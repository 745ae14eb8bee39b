// The Mandelbrot set, on 2,048 by 2,048 pixels.
__global__ void scattered_pixels(int* out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
#if FIXED
    const unsigned pixel = i;
#else
    const unsigned pixel = i * 2654435761u % (1 << 22);
#endif
    const float re = pixel % 2048 * (3.0f / 2048) - 2.25f, im = pixel / 2048 * (3.0f / 2048) - 1.5f;
    float x = 0, y = 0;
    int steps = 0;
    while (steps < 256 && x * x + y * y < 4) {  // slow
        const float next = x * x - y * y + re;  // slow
        y = 2 * x * y + im;  // slow
        x = next;
        steps++;  // slow
    }
    out[i] = steps;
}
