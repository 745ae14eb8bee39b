// CUB's warp and block primitives. The kernels are templates, so only one is compiled at a time.
#include <cub/cub.cuh>
#include <cuda/functional>
#include <cuda/std/functional>
#include <cuda_fp16.h>

struct Greater {
    template <class T>
    __device__ T operator()(const T& a, const T& b) const { return a < b ? b : a; }
};
struct Descending {
    __device__ bool operator()(int a, int b) const { return a > b; }
};
struct Moments { float sum; int count; };

// Each result is a row of `out`. CUB defines a reduction's result only for the first lane.
template <int THREADS>
__global__ void cub_warps(const int* x, const float* y, int* out, double* reals) {
    using Reduce = cub::WarpReduce<int>;
    using ReduceEight = cub::WarpReduce<float, 8>;
    using ReduceSeven = cub::WarpReduce<int, 7>;
    using Scan = cub::WarpScan<int>;
    using WideScan = cub::WarpScan<double, 16>;
    __shared__ Reduce::TempStorage reduce[4][THREADS / 32];
    __shared__ ReduceEight::TempStorage eight[THREADS / 8];
    __shared__ ReduceSeven::TempStorage seven;
    __shared__ Scan::TempStorage scan[3][THREADS / 32];
    __shared__ WideScan::TempStorage wide[THREADS / 16];
    const int t = threadIdx.x, warp = t / 32, lane = t % 32, own = x[t];
    auto put = [&](int row, int value, bool known) { if (known) out[row * THREADS + t] = value; };

    put(0, Reduce(reduce[0][warp]).Sum(own), lane == 0);
    put(1, Reduce(reduce[1][warp]).Reduce(own, Greater()), lane == 0);
    put(2, Reduce(reduce[2][warp]).Sum(own, 19), lane == 0);
    put(3, Reduce(reduce[3][warp]).HeadSegmentedSum(own, int(lane % 5 == 0)), lane % 5 == 0);
    if (t < 7) put(4, ReduceSeven(seven).Sum(own), t == 0);

    int result, total;
    Scan(scan[0][warp]).InclusiveSum(own, result);
    put(5, result, true);
    Scan(scan[1][warp]).ExclusiveScan(own, result, -1000, Greater(), total);
    put(6, result, true), put(7, total, true);
    put(8, Scan(scan[2][warp]).Broadcast(own, 11), true);

    float part = ReduceEight(eight[t / 8]).Sum(y[t]);
    if (t % 8 == 0) reals[t] = part;
    WideScan(wide[t / 16]).InclusiveSum(y[t], reals[THREADS + t]);
}

template <int THREADS> __global__ void cub_reductions(const float* x, float* out, int* counts) {
    using Plain = cub::BlockReduce<float, THREADS>;
    using Raking = cub::BlockReduce<float, THREADS, cub::BLOCK_REDUCE_RAKING>;
    using Halves = cub::BlockReduce<__half, THREADS>;
    using Structs = cub::BlockReduce<Moments, THREADS>;
    using Best = cub::BlockReduce<cub::KeyValuePair<int, float>, THREADS>;
    __shared__ union {
        typename Plain::TempStorage plain;
        typename Raking::TempStorage raking;
        typename Halves::TempStorage halves;
        typename Structs::TempStorage structs;
        typename Best::TempStorage best;
    } storage;
    const int t = threadIdx.x;
    const float own = x[blockIdx.x * THREADS + t];
    float sum = Plain(storage.plain).Sum(own);
    __syncthreads();
    float most = Raking(storage.raking).Reduce(own, cuda::maximum<>(), THREADS - 9);
    __syncthreads();
    __half signs = Halves(storage.halves).Sum(__float2half(own > 0));
    __syncthreads();
    auto add = [](Moments a, Moments b) { return Moments{a.sum + b.sum, a.count + b.count}; };
    Moments moments = Structs(storage.structs).Reduce(Moments{own * own, own > 1}, add);
    __syncthreads();
    auto best = Best(storage.best).Reduce({t, own}, cub::ArgMax());
    if (t != 0) return;
    out += 4 * blockIdx.x, counts += 2 * blockIdx.x;
    out[0] = sum, out[1] = most, out[2] = signs, out[3] = moments.sum;
    counts[0] = moments.count, counts[1] = best.key;
}

// One block scans the whole array, a tile at a time, and marks where runs of equal values start.
template <int THREADS, int ITEMS>
__global__ void cub_scan(const int* x, int* sums, int* heads, int n) {
    using Load = cub::BlockLoad<int, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Store = cub::BlockStore<int, THREADS, ITEMS, cub::BLOCK_STORE_TRANSPOSE>;
    using Scan = cub::BlockScan<int, THREADS>;
    using Runs = cub::BlockDiscontinuity<int, THREADS>;
    __shared__ union {
        typename Load::TempStorage load;
        typename Store::TempStorage store;
        typename Scan::TempStorage scan;
        typename Runs::TempStorage runs;
    } storage;
    int before = 0;
    auto running = [&](int tile) { return (before += tile) - tile; };
    for (int at = 0; at < n; at += THREADS * ITEMS) {
        int items[ITEMS], flags[ITEMS];
        Load(storage.load).Load(x + at, items, n - at, 0);
        __syncthreads();
        Runs(storage.runs).FlagHeads(flags, items, cuda::std::not_equal_to<>());
        __syncthreads();
        Scan(storage.scan).ExclusiveSum(items, items, running);
        __syncthreads();
        Store(storage.store).Store(sums + at, items, n - at);
        __syncthreads();
        cub::StoreDirectBlocked(threadIdx.x, heads + at, flags, n - at);
    }
}

template <int THREADS, int ITEMS>
__global__ void cub_sorts(float* keys, int* places, int* merged, unsigned* bins) {
    using Radix = cub::BlockRadixSort<float, THREADS, ITEMS, int>;
    using Merge = cub::BlockMergeSort<int, THREADS, ITEMS>;
    using Histogram = cub::BlockHistogram<int, THREADS, ITEMS, 16>;
    __shared__ typename Radix::TempStorage radix;
    __shared__ typename Merge::TempStorage merge;
    __shared__ typename Histogram::TempStorage histogram;
    __shared__ unsigned counts[16];
    const int t = threadIdx.x;
    float own[ITEMS];
    int place[ITEMS], numbers[ITEMS];
    cub::LoadDirectBlocked(t, keys, own);
    for (int i = 0; i < ITEMS; ++i) place[i] = t * ITEMS + i;
    Radix(radix).SortBlockedToStriped(own, place);
    cub::StoreDirectStriped<THREADS>(t, keys, own);
    cub::StoreDirectStriped<THREADS>(t, places, place);

    cub::LoadDirectBlocked(t, merged, numbers);
    Merge(merge).Sort(numbers, Descending());
    cub::StoreDirectBlocked(t, merged, numbers);

    for (int& each : numbers) each &= 15;
    Histogram(histogram).Histogram(numbers, counts);
    __syncthreads();
    if (t < 16) bins[t] = counts[t];
}
