// The potential at each point, from 256 charges.
__global__ void potential(const float4* charges, const float* points, float* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const float x = points[i];
    float sum = 0;
    for (int k = 0; k < 256; k++) {
        const float4 q = charges[k];
        const float squared = (x - q.x) * (x - q.x) + q.y * q.y + q.z * q.z;
#if FIXED
        sum += q.w * rsqrtf(squared + 0.01f);
#else
        sum += q.w / sqrt(squared + 0.01);  // slow
#endif
    }
    out[i] = sum;
}
