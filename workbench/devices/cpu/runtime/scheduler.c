// Runs a grid one cluster at a time, each thread on a fiber, always in the same order.
// It is linked into every kernel's library. Python calls wb_start, then wb_resume until the grid
// is done; wb_resume returns every few milliseconds, which is how Ctrl-C gets through.
#include "fiber.h"

typedef unsigned u32;
typedef unsigned long long u64;

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
int _fltused;
#else
#define EXPORT __attribute__((visibility("default")))
#endif

// The enums, Region and Launch are mirrored in ../abi.py.
enum Status {
    FINISHED, PAUSED, PRINT, BAD_READ, BAD_WRITE, MISALIGNED, BAD_LOCAL, DEADLOCK, STACK_OVERFLOW,
    ASSERTION, TRAP, BAD_MASK, BAD_RANK, TOO_MANY_LOCALS
};
enum Page { ARGUMENTS = 1, GLOBALS, SHARED, LOCALS, CLUSTER = 16, PAGES = 64 };
enum { PAGE_SIZE = 1024, MAX_CLUSTER = 16 };

// A kernel's pointer has a page in its top 6 bits, then a slot in 10, and points from `origin`.
typedef struct {
    u64 origin;
    char* base;
    u64 readable, writable;
} Region;

typedef struct { u32 x, y, z; } Dim3;

typedef struct {
    Dim3 grid, block, cluster;
    void** parameters;
    Region *arguments, *globals, *shared, *locals;
    char *shared_memory, *stacks;
    u64 shared_size, stack_size, stack_margin;
    // Where the grid stopped, and why.
    u32 site;
    Dim3 at_thread, at_block;
    u64 address, size, extent;
} Launch;

enum State { READY, AT_BLOCK, AT_CLUSTER, AT_WARP, AT_ACTIVE_MASK, DONE };
enum WarpOp { SHUFFLE, BALLOT, MATCH, SUM, LEAST, GREATEST };

typedef struct {
    Fiber fiber;
    Dim3 index;
    u32 block, rank, state, site, locals, op, mask, source;
    u64 value, result, first_pass;
} Thread;

typedef struct {
    Dim3 index;
    u32 live, waiting, votes;
} Block;

// What the kernel's code reads and writes directly.
Dim3 wb_threadIdx, wb_blockIdx, wb_blockDim, wb_gridDim;
Region* wb_pages[PAGES];
char* wb_stack_limit;
u32 wb_site;
int wb_fuel;
void wb_entry(void** parameters);

enum { TURN_FUEL = 1 << 14, TURN_COST = 16, SLICE_FUEL = 1 << 21 };

static Launch* launch;
static Fiber scheduler;
static Region no_regions[PAGE_SIZE];
static Thread threads[MAX_CLUSTER * 1024], *current;
static Block blocks[MAX_CLUSTER];
static Dim3 corner;
static u32 block_size, cluster_size, thread_count, live, at_cluster, at_active_mask, cursor, status;
static u64 pass, last_busy_pass;

static u32 volume(Dim3 d) { return d.x * d.y * d.z; }
static Dim3 unflatten(u32 i, Dim3 d) { return (Dim3){i % d.x, i / d.x % d.y, i / d.x / d.y}; }
static Region* local_page(Thread* t) { return launch->locals + (u64)(t - threads) * PAGE_SIZE; }

static u64 wait_in(enum State state) {
    Thread* self = current;
    self->state = state;
    self->site = wb_site;
    switch_fiber(&self->fiber, &scheduler);
    return self->result;
}

// Released threads all start in the next pass, which keeps a warp's lanes in step.
static void release(Thread* t, u64 result) {
    t->state = READY;
    t->result = result;
    t->first_pass = pass + 1;
}

static void report(enum Status why, u64 address, u64 size, u64 extent) {
    status = why;
    launch->address = address;
    launch->size = size;
    launch->extent = extent;
    wait_in(READY);
}

// Barriers. As on a GPU, a thread that has returned no longer holds one up.

static void open_barriers(u32 block) {
    Block* b = &blocks[block];
    if (b->waiting && b->waiting == b->live) {
        for (Thread *t = threads + block * block_size, *end = t + block_size; t < end; ++t)
            if (t->state == AT_BLOCK) release(t, b->votes);
        b->waiting = b->votes = 0;
    }
    if (at_cluster && at_cluster == live) {
        for (Thread* t = threads; t < threads + thread_count; ++t)
            if (t->state == AT_CLUSTER) release(t, 0);
        at_cluster = 0;
    }
}

u32 __wb_block_barrier(int vote) {
    blocks[current->block].waiting++;
    blocks[current->block].votes += vote != 0;
    return wait_in(AT_BLOCK);
}

void __wb_cluster_barrier(void) {
    at_cluster++;
    wait_in(AT_CLUSTER);
}

// Warps.

#define EACH_LANE(lane, mask) \
    for (u32 rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

static Thread* warp_of(Thread* t) { return t - t->rank % 32; }

static u32 lanes_of(Thread* t) {
    u32 left = block_size - t->rank / 32 * 32;
    return left >= 32 ? ~0u : (1u << left) - 1;
}

static u64 warp_result(Thread* warp, u32 present, Thread* self) {
    if (self->op == SHUFFLE) return present >> self->source & 1 ? warp[self->source].value : 0;
    long long result = self->op == LEAST || self->op == GREATEST ? self->value : 0;
    EACH_LANE(lane, present) {
        long long value = warp[lane].value;
        if (self->op == BALLOT) result |= (u64)(value != 0) << lane;
        else if (self->op == MATCH) result |= (u64)((u64)value == self->value) << lane;
        else if (self->op == SUM) result += value;
        else if (self->op == LEAST ? value < result : value > result) result = value;
    }
    return result;
}

static void open_warp(Thread* waiter) {
    Thread* warp = warp_of(waiter);
    u32 present = 0;
    // The highest lane is usually the last to come, so look at it first.
    for (u32 rest = waiter->mask & lanes_of(waiter); rest;) {
        u32 lane = 31 - __builtin_clz(rest);
        Thread* t = warp + lane;
        rest ^= 1u << lane;
        if (t->state == DONE) continue;
        if (t->state != AT_WARP || t->mask != waiter->mask || t->op != waiter->op) return;
        present |= 1u << lane;
    }
    EACH_LANE(lane, present) release(warp + lane, warp_result(warp, present, warp + lane));
}

u32 __wb_lane(void) { return current->rank % 32; }

u64 __wb_warp(int op, u32 mask, u64 value, int source) {
    if (!(mask >> __wb_lane() & 1)) report(BAD_MASK, mask, __wb_lane(), 0);
    current->op = op;
    current->mask = mask;
    current->value = value;
    current->source = source & 31;
    return wait_in(AT_WARP);
}

u32 __wb_active_mask(void) {
    at_active_mask = 1;
    return wait_in(AT_ACTIVE_MASK);
}

// Lanes that reached the same call in one pass count as converged.
static void open_active_masks(void) {
    for (Thread* t = threads; t < threads + thread_count; ++t) {
        if (t->state != AT_ACTIVE_MASK) continue;
        Thread* warp = warp_of(t);
        u32 together = 0;
        EACH_LANE(lane, lanes_of(t))
            together |= (u32)(warp[lane].state == AT_ACTIVE_MASK && warp[lane].site == t->site) << lane;
        EACH_LANE(lane, together) release(warp + lane, together);
    }
    at_active_mask = 0;
}

// Clusters.

u32 __wb_cluster_rank(void) { return current->block; }
u32 __wb_cluster_size(void) { return cluster_size; }
u32 __wb_cluster_extent(int axis) { return (&launch->cluster.x)[axis]; }

u64 __wb_map_shared(u64 pointer, u32 rank) {
    u32 page = pointer >> 58;
    if (rank >= cluster_size || (page != SHARED && page < CLUSTER))
        report(BAD_RANK, pointer, rank, cluster_size);
    return (pointer << 6 >> 6) | (u64)(CLUSTER + rank) << 58;
}

// Memory. checks.ll has the fast paths.

EXPORT Region* wb_region(u64 pointer) { return &wb_pages[pointer >> 58][pointer >> 48 & 1023]; }

char* wb_resolve(u64 pointer, u64 size, u64 alignment, int write) {
    Region* region = wb_region(pointer);
    u64 offset = (pointer - region->origin) & ((1ull << 58) - 1);
    if (pointer >> 48 == 0) {
        // A real address, read from an array of pointers. It may be in any argument.
        for (Region* r = launch->arguments; r->origin; ++r)
            if (pointer - (u64)r->base < r->readable) offset = pointer - (u64)(region = r)->base;
    }
    if (size == 0) return (char*)no_regions;
    u64 extent = write ? region->writable : region->readable;
    if (offset >= extent || size > extent - offset)
        report(write ? BAD_WRITE : BAD_READ, pointer, size, 0);
    if ((u64)(region->base + offset) & (alignment - 1)) report(MISALIGNED, pointer, size, alignment);
    return region->base + offset;
}

u32 wb_local_count(void) { return current->locals; }

u64 wb_register_local(char* base, u64 size) {
    if (current->locals == PAGE_SIZE) report(TOO_MANY_LOCALS, 0, 0, PAGE_SIZE);
    u64 slot = current->locals++, origin = (u64)LOCALS << 58 | slot << 48 | 1ull << 47;
    wb_pages[LOCALS][slot] = (Region){origin, base, size, size};
    return origin;
}

void wb_drop_locals(u32 keep) {
    while (current->locals > keep) wb_pages[LOCALS][--current->locals] = (Region){0};
}

void wb_fault(int why, u64 address, u64 size, u64 extent) { report(why, address, size, extent); }
void __wb_assertion_failed(void) { report(ASSERTION, 0, 0, 0); }
void __wb_yield(void) { wait_in(READY); }

int __wb_printf(u64 format, u64 values) {
    report(PRINT, format, values, 0);
    return 0;
}

// Scheduling.

static void run_thread(void) {
    wb_entry(launch->parameters);
    wait_in(DONE);
}

static void start_cluster(void) {
    __builtin_memset(launch->shared_memory, 0xff, launch->shared_size);
    for (u32 i = 0; i < cluster_size; ++i) {
        Dim3 d = unflatten(i, launch->cluster);
        blocks[i] = (Block){{corner.x + d.x, corner.y + d.y, corner.z + d.z}, block_size, 0, 0};
    }
    for (u32 i = 0; i < thread_count; ++i) {
        threads[i].fiber = new_fiber(run_thread, launch->stacks + (i + 1) * launch->stack_size);
        threads[i].state = READY;
        threads[i].first_pass = 0;
    }
    live = thread_count;
    at_cluster = at_active_mask = cursor = 0;
    last_busy_pass = ++pass;
}

static int next_cluster(void) {
    if ((corner.x += launch->cluster.x) < launch->grid.x) return 1;
    corner.x = 0;
    if ((corner.y += launch->cluster.y) < launch->grid.y) return 1;
    corner.y = 0;
    return (corner.z += launch->cluster.z) < launch->grid.z;
}

static u32 stop_at(Thread* t, u32 why) {
    launch->site = t->site;
    launch->at_thread = t->index;
    launch->at_block = blocks[t->block].index;
    return why;
}

static void give_turn(Thread* t) {
    current = t;
    wb_threadIdx = t->index;
    wb_blockIdx = blocks[t->block].index;
    wb_pages[SHARED] = launch->shared + t->block * PAGE_SIZE;
    wb_pages[LOCALS] = local_page(t);
    wb_stack_limit = launch->stacks + (t - threads) * launch->stack_size + launch->stack_margin;
    wb_fuel = TURN_FUEL;
    switch_fiber(&scheduler, &t->fiber);
}

EXPORT void wb_start(Launch* given) {
    launch = given;
    wb_blockDim = launch->block;
    wb_gridDim = launch->grid;
    block_size = volume(launch->block);
    cluster_size = volume(launch->cluster);
    thread_count = block_size * cluster_size;
    for (u32 i = 0; i < PAGES; ++i) wb_pages[i] = no_regions;
    wb_pages[ARGUMENTS] = launch->arguments;
    wb_pages[GLOBALS] = launch->globals;
    for (u32 i = 0; i < cluster_size; ++i) wb_pages[CLUSTER + i] = launch->shared + i * PAGE_SIZE;
    for (u32 i = 0; i < thread_count; ++i) {
        u32 rank = i % block_size;
        threads[i] = (Thread){.index = unflatten(rank, launch->block), .block = i / block_size, .rank = rank};
    }
    corner = (Dim3){0};
    start_cluster();
}

EXPORT u32 wb_resume(void) {
    static u32 warp_waiters;
    status = FINISHED;
    for (int slice = SLICE_FUEL;;) {
        for (; cursor < thread_count; ++cursor) {
            Thread* t = threads + cursor;
            if (t->state != READY || t->first_pass > pass) continue;
            last_busy_pass = pass;
            give_turn(t);
            if (status != FINISHED) return stop_at(t, status);
            if (t->state == AT_WARP) warp_waiters = 1, open_warp(t);
            if (t->state == DONE) {
                live--, blocks[t->block].live--;
                if (warp_waiters)
                    EACH_LANE(lane, lanes_of(t))
                        if (warp_of(t)[lane].state == AT_WARP) open_warp(warp_of(t) + lane);
            }
            open_barriers(t->block);
            if ((slice -= TURN_FUEL - wb_fuel + TURN_COST) < 0) return ++cursor, stop_at(t, PAUSED);
        }
        if (!live) {
            if (!next_cluster()) return FINISHED;
            start_cluster();
            continue;
        }
        if (last_busy_pass != pass) {
            Thread* stuck = threads;
            while (stuck->state == DONE) ++stuck;
            return stop_at(stuck, DEADLOCK);
        }
        if (at_active_mask) open_active_masks();
        cursor = 0, ++pass;
    }
}
