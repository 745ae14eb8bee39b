// Finds accesses that nothing orders, whichever way round they happened to run here.
//
// Each granule of memory has marks for its last write, two reads and two atomic updates. A clock
// ticks at each synchronization, and a mark is ordered before a thread if the thread has heard from
// the mark's own thread since: at a barrier, at __syncwarp, or through a fence and a flag. A
// mark with no time is ordered before every thread.
#include "machine.h"

// The clock moves in steps that leave a mark room for its flags.
enum { TICK = 16, MARK_FLAGS = TICK - 1, THREAD_BITS = 14, THREAD_MASK = (1 << THREAD_BITS) - 1 };

static u32 now, cluster_time, block_times[MAX_CLUSTER], lane_times[MAX_CLUSTER * 1024][32];
// The cluster's latest fence is `released` once a flag is written after it. Other clusters hear
// only of fences that are `wide`.
static u32 fence_time, released, wide_fence_time, wide_released;
static u32 lanes_used, any_release, any_update;
// The latest access to each block's shared memory from another block.
static struct { Event event; u32 clock; } visits[MAX_CLUSTER];

// Once it runs out, all that came before counts as ordered.
static u32 tick(void) { return now < -2u * TICK ? now += TICK : ~0u; }
static u32 later(u32 a, u32 b) { return a > b ? a : b; }

void begin_ordering(void) {
    if (run == 1) any_release = any_update = 0, lanes_used = 1;
    if (lanes_used) __builtin_memset(lane_times, 0, thread_count * sizeof lane_times[0]);
    for (u32 i = 0; i < thread_count; ++i)
        threads[i].acquired = threads[i].returned_at = threads[i].fenced = 0;
    for (u32 i = 0; i < cluster_size; ++i) block_times[i] = visits[i].clock = 0;
    cluster_time = fence_time = released = wide_fence_time = wide_released = lanes_used = 0;
    now = TICK;
}

void end_ordering(void) {
    for (u32 i = 0; i < cluster_size; ++i)
        if (visits[i].clock && visits[i].clock >= cluster_time) note(visits[i].event);
    if (wide_released && launch->watch->published)
        launch->watch->published[run - 1] = wide_released;
}

static void share_acquired(Thread* first, u32 count) {
    u32 most = 0;
    for (u32 i = 0; any_release && i < count; ++i) most = later(most, first[i].acquired);
    for (u32 i = 0; most && i < count; ++i) first[i].acquired = most;
}

void order_block(u32 block) {
    block_times[block] = tick();
    share_acquired(threads + block * block_size, block_size);
}

void order_cluster(void) {
    cluster_time = tick();
    share_acquired(threads, thread_count);
}

void order_lanes(Thread* warp, u32 present, u32 named) {
    u32 heard[32] = {0}, acquired = 0, time = tick(), (*times)[32] = lane_times + (warp - threads);
    EACH_LANE(lane, present) {
        acquired = later(acquired, warp[lane].acquired);
        for (u32 i = 0; i < 32; ++i) heard[i] = later(heard[i], times[lane][i]);
    }
    EACH_LANE(lane, named) heard[lane] = time;
    EACH_LANE(lane, present) {
        warp[lane].acquired = acquired;
        __builtin_memcpy(times[lane], heard, sizeof heard);
    }
    lanes_used = 1;
}

void __wb_fence(int wide) {
    if (!launch->watch) return;
    current->fenced = 1;
    fence_time = tick();
    if (wide) wide_fence_time = fence_time;
}

// Flags are not told apart: reading any of them hears of all that has been released.
static void pass_flag(u32 flags) {
    if (any_release && flags & HEARS)
        current->acquired = later(current->acquired, later(released, 1));
    if (fence_time && flags & WRITES)
        any_release = 1, released = fence_time, wide_released = wide_fence_time;
}

// One access, as it is compared with the marks.
typedef struct {
    u64 pointer, size;
    u32 flags, shared;
    Mark mark;
} Access;

static inline int is_ordered(Mark mark, const Access* access) {
    if (mark.run != run)
        return access->shared || !mark.time ||
               (current->acquired && mark.time < launch->watch->published[mark.run - 1]);
    Thread* other = threads + (mark.who & THREAD_MASK);
    if (other == current || !mark.time) return 1;
    if (other->block == current->block) {
        if (mark.time < block_times[other->block]) return 1;
        if (lanes_used && other->rank / 32 == current->rank / 32 &&
            mark.time < lane_times[current - threads][other->rank % 32])
            return 1;
    }
    return mark.time < later(cluster_time, current->acquired);
}

static Party party_of(Mark mark, u32 flags) {
    return (Party){mark.run, mark.who & THREAD_MASK, mark.who >> THREAD_BITS, flags};
}

static Event event_of(enum Status status, const Access* access) {
    Party self = party_of(access->mark, access->flags);
    return (Event){
        status, 1, self, {0}, access->pointer, access->size, 0, *region_of(access->pointer)};
}

// A flag may be set atomically, or by a volatile write after a fence, while others wait for it.
static int is_signal(u32 setter, u32 waiter) {
    int sets = setter & WRITES && (setter & ATOMIC || (setter & VOLATILE && setter & LOOSE));
    return sets && (waiter & ATOMIC || (waiter & VOLATILE && !(waiter & WRITES)));
}

static __attribute__((noinline)) void clash(Mark mark, u32 kind, const Access* access) {
    u32 its = (mark.time & MARK_FLAGS) | kind, own = access->flags;
    int early = its & IN_FLIGHT && own & READS;
    if (its & own & ATOMIC || (own & SAME && kind == WRITES)) return;
    if (its & own & LOOSE && (its | own) & ATOMIC) return;
    if (is_signal(its, own) || is_signal(own, its)) return;
    // A thread that has waited for a volatile flag may clear it.
    if (kind == WRITES && its & VOLATILE && its & LOOSE && own & FIXED && current->acquired) return;
    Event event = event_of(early ? EARLY_READ : RACE, access);
    event.other = party_of(mark, its);
    note(event);
}

static inline void compare(Mark mark, u32 kind, const Access* access) {
    if (!is_ordered(mark, access)) clash(mark, kind, access);
}

// Of accesses that nothing orders, the oldest and the newest are kept: they lie furthest apart.
static inline void keep(Mark* oldest, Mark* newest, const Access* access) {
    *(is_ordered(*oldest, access) ? oldest : newest) = access->mark;
}

// Returns whether the granule had been written.
static inline int visit(Mark* const* planes, u64 at, const Access* access) {
    Mark write = planes[WRITE][at];
    u32 flags = access->flags;
    int written = write.run == run;
    if (written && write.time & IN_FLIGHT && flags & READS) clash(write, WRITES, access);
    else compare(write, WRITES, access);
    if (any_update) {
        written |= planes[UPDATE][at].run == run;
        if (!(flags & ATOMIC)) {
            compare(planes[UPDATE][at], WRITES, access);
            compare(planes[OTHER_UPDATE][at], WRITES, access);
        }
        // A thread that sees what the updates left may know that they are over.
        if (flags & HEARS) planes[UPDATE][at].time = planes[OTHER_UPDATE][at].time = 0;
    }
    if (!(flags & WRITES)) {
        keep(planes[READ] + at, planes[OTHER_READ] + at, access);
        return written;
    }
    if (planes[READ][at].run) {
        compare(planes[READ][at], READS, access);
        compare(planes[OTHER_READ][at], READS, access);
    }
    if (flags & ATOMIC)
        any_update = 1, keep(planes[UPDATE] + at, planes[OTHER_UPDATE] + at, access);
    else planes[WRITE][at] = access->mark;
    return written;
}

// Another block's shared memory is there only between two of the cluster's barriers.
static void visit_block(u32 block, const Access* access) {
    if (block >= cluster_size || block == current->block) return;
    visits[block].event = event_of(LATE_VISIT, access);
    visits[block].clock = now;
    if (!cluster_time) note(event_of(EARLY_VISIT, access));
    else if (!blocks[block].live) note(visits[block].event), visits[block].clock = 0;
}

static __attribute__((noinline)) void examine(u64 pointer, char* real, u64 size, u32 flags,
                                              u32 site) {
    if (!size || pointer >> 58 == LOCALS) return;
    if (pointer >> 48 == 0) pointer = as_virtual(pointer);
    if (flags & VOLATILE && flags & WRITES && current->fenced) flags |= LOOSE;
    Watch* watch = launch->watch;
    u32 page = pointer >> 58, shared = page == SHARED || page >= CLUSTER;
    Span* span = shared ? &watch->shared : page == GLOBALS ? &watch->globals : &watch->arguments;
    u64 offset = real - span->start;
    if (offset < span->size) {
        Mark mark = {run, now | (flags & MARK_FLAGS), site << THREAD_BITS | current_slot};
        Access access = {pointer, size, flags, shared, mark};
        u64 at = offset >> watch->granule_shift, last = (offset + size - 1) >> watch->granule_shift;
        int all = 1, any = 0;
        for (; at <= last; ++at) {
            int written = visit(span->planes, at, &access);
            all &= written, any |= written;
        }
        if (shared && flags & READS && !(flags & BULK ? any : all))
            note(event_of(UNINITIALIZED, &access));
        if (page >= CLUSTER) visit_block(page - CLUSTER, &access);
    }
    if (flags & (ATOMIC | VOLATILE)) pass_flag(flags);
}

// Most accesses read a word of shared memory that was written before the latest barrier.
void wb_watch(u64 pointer, char* real, u64 size, u32 flags, u32 site) {
    Span* span = &launch->watch->shared;
    u64 offset = real - span->start, shift = launch->watch->granule_shift, at = offset >> shift;
    if (flags == READS && offset < span->size && at == (offset + size - 1) >> shift &&
        cluster_size == 1 && !(any_update | lanes_used | any_release)) {
        Mark *write = span->planes[WRITE] + at, *read = span->planes[READ] + at;
        if (write->run == run && write->time < block_times[0] && !(write->time & IN_FLIGHT)) {
            int rival = read->run == run && read->time >= block_times[0] &&
                        (read->who & THREAD_MASK) != current_slot;
            if (rival) read = span->planes[OTHER_READ] + at;
            *read = (Mark){run, now, site << THREAD_BITS | current_slot};
            return;
        }
    }
    examine(pointer, real, size, flags, site);
}
