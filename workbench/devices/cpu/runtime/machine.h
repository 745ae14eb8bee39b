// The state of a running grid. The runtime is linked into every kernel's library.
// What Python also reads or writes is mirrored in ../abi.py.
#pragma once
#include "fiber.h"

typedef unsigned u32;
typedef unsigned long long u64;

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum Status {
    FINISHED, PAUSED, PRINT, FULL, BAD_READ, BAD_WRITE, MISALIGNED, BAD_LOCAL, DEADLOCK,
    STUCK_WARP, STACK_OVERFLOW, ASSERTION, TRAP, BAD_MASK, BAD_RANK, TOO_MANY_LOCALS,
    MISALIGNED_LOCAL, LOCAL_ATOMIC, NEEDS_ROOM, MISSED_GRID, PARTIAL_WARP, WRONG_SPACE, BAD_CALL,
    BAD_BARRIER, BAD_TEXTURE, BAD_SURFACE, MISALIGNED_SURFACE,
    // Only a watched run looks for these.
    RACE, UNINITIALIZED, EARLY_READ, EARLY_VISIT, LATE_VISIT, SPLIT_BARRIER, SKIPPED_BARRIER,
    ABSENT_LANE, ABSENT_SOURCE, BAD_COLUMN, BAD_LOCAL_COLUMN, BAD_WIDTH, UNWRITTEN_MEMBER,
    SPLIT_GRID
};
// No memory is in NOT_SHARED, which is where a bad 32-bit address leads, nor in CODE.
enum Page { ARGUMENTS = 1, GLOBALS, SHARED, LOCALS, NOT_SHARED = 14, CODE, CLUSTER, PAGES = 64 };
enum { PAGE_SIZE = 1024, MAX_CLUSTER = 16, MAX_COPIES = 64, MAX_FINDINGS = 256 };
enum { NAMED_BARRIERS = 16, KEPT_REGISTERS = 8, BUILT_INS = 4 };
// After those that PTX can name comes one for each tile of 64 to 1,024 threads.
enum { ALL_BARRIERS = NAMED_BARRIERS + 32 };
// How far apart two threads' pointers to one local variable are. No likely index is a multiple.
enum { LOCAL_SPACING = 0x3f100 };

// What an access does. A LOOSE one is a compare-and-swap, a read that may lead up to one, or a
// volatile write after a fence.
// A BULK one copies a struct, padding and all. FIXED stores a constant, and SAME stores what is
// there already. An atomic or volatile read HEARS from other threads if its result is used, and the
// updates before it have then been SEEN. In a trace, a write that is IN_FLIGHT follows the read that
// it copies.
enum Flag {
    ATOMIC = 1, VOLATILE = 2, LOOSE = 4, IN_FLIGHT = 8, BLOCK_SCOPE = 16, SEEN = 32, READS = 64,
    WRITES = 128, BULK = 256, SAME = 512, FIXED = 1024, HEARS = 2048, BYPASSES_L1 = 4096
};

enum Access { READING, WRITING, UPDATING };

// Between the two threads of a race, whose event has it as its `extent`.
enum Distance { SAME_WARP, OTHER_WARP, OTHER_BLOCK, OTHER_CLUSTER };

// Why one run may not have found every race.
enum Gap { ORDER_MATTERS = 1, WROTE_CONST = 2, CLOCK_RAN_OUT = 4 };

// A kernel's pointer has a page in its top 6 bits, then a slot in 10, and points from `origin`.
typedef struct {
    u64 origin;
    char* base;
    u64 readable, writable;
} Region;

typedef struct { u32 x, y, z; } Dim3;

// A thread at a site. `run` counts clusters in the order that they ran, from 1.
typedef struct { u32 run, thread, site, flags; } Party;

// Something that happened `count` times, as it was the first time. `other.run` is 0 for nobody.
typedef struct {
    u64 status, count;
    Party self, other;
    u64 pointer, size, extent;
    Region region;
} Event;

// An access to one granule of memory. `time` is a clock above six flags, and `who` is a site
// above a thread's 14 bits.
typedef struct { u32 run, time, who; } Mark;

// Memory in which races are looked for. Each plane has a mark for each granule.
enum Plane { WRITE, READ, OTHER_READ, UPDATE, OTHER_UPDATE, PLANES };
typedef struct {
    char* start;
    u64 size;
    Mark* planes[PLANES];
} Span;

// What came before `time` was announced through some of `flags`.
typedef struct {
    u64 flags;
    u32 time;
} Release;

// Threads of a warp that have the same `context` are at the same step of the program.
typedef struct {
    u64 pointer, context;
    u32 size, site, caller, run;
    unsigned short thread, flags;
    unsigned char alignment;
} Record;

typedef struct {
    Span arguments, globals, shared;
    // At `undefined_site`, an absent lane or an unwritten member is made from `undefined_value`.
    u64 granule_shift, undefined_site, undefined_value, printed, backwards, gaps;
    Release* published;
    Event* findings;
    Record* records;
    u64 finding_count, record_count, record_room, recorded_runs, bad_room;
} Watch;

typedef struct {
    char *to, *from;
    u64 pointer;
    u32 size, filled, group, site;
} Copy;

// A texture or a surface. Its axes are x first, with layers last, and `pitches` are bytes. `kind`
// is 'u', 'i' or 'f', as in NumPy.
typedef struct {
    u64 pointer, extents[3], pitches[3];
    char border[16];  // an element
    u32 address_modes[3], geometry, is_surface, kind, channel_bytes, channels;
    u32 filters, normalized_coords, normalized_reads;
} Image;

// A cluster of a cooperative launch. Python gives it `room` for its state when asked.
typedef struct {
    char* bytes;
    u64 room, progress;
} Suspended;

// An atomic whose result is unused.
typedef struct {
    char* real;
    u64 value;
    u32 size, operation;
} Update;

typedef struct Overlay Overlay;

typedef struct Launch {
    Dim3 grid, block, cluster;
    void** parameters;
    Region *arguments, *globals, *shared, *locals;
    u64* homes;  // each argument's address as the caller knows it, which for a copy is the original's
    char *shared_memory, *stacks;
    Copy* copies;
    u64 shared_size, dynamic_shared_size, stack_size, stack_margin;
    u64 *chosen, runs;  // which clusters to run, if not all, and how many
    Watch* watch;
    Suspended* suspended;  // one for each run, if the launch is cooperative
    Image* images;
    u64 image_count, argument_count, variable_count;
    u64 next, end;  // how many of the runs have been started, and at how many to return
    // Only a speculative run has these.
    struct Launch* main;
    Overlay* overlay;
    // wb_start fills these in, for other copies of the library.
    unsigned char* uses;
    void* const* built_ins;
    u64 float_mode;
    Event stop;
} Launch;

enum State { READY, AT_BLOCK, AT_CLUSTER, AT_GRID, AT_WARP, AT_ACTIVE_MASK, DONE };

// What each turn needs comes first. A thread has no `stack` until its first turn.
typedef struct {
    Fiber fiber;
    Dim3 index;
    u32 block, state, site;
    u64 first_pass, result, context;
    char* stack;
    u32 slot, rank, locals, op, mask, source, copies, groups;
    u64 value;
    u32 returned_at, caller, fenced, block_scope, waits, last_state, registers_kept;
    u64 flags_written, polled;
    Release acquired;
    u64 clock, kept_registers[KEPT_REGISTERS];
} Thread;

typedef struct {
    Dim3 index;
    u32 live, waiting, votes, arrivals[ALL_BARRIERS];
} Block;

#pragma GCC visibility push(hidden)

// scheduler.c
extern Launch* launch;
extern Thread threads[], *current;
extern Block blocks[];
extern u32 block_size, cluster_size, thread_count, live, run, wb_site, current_slot;
extern u64 wb_context, pass;
extern Fiber scheduler;
void stop(Event event);
void start_cluster(void);
extern void* const built_ins[BUILT_INS];

// grid.c
void reset_grid(void);
int is_at_grid_barrier(void);
// Gives PAUSED if another cluster is now active, and else the reason to return to Python.
Event switch_cluster(void);
// Saves or restores some of the active cluster's state. All of it must pass through here.
void transfer(void* state, u64 size);
#define TRANSFER(variable) transfer(&(variable), sizeof(variable))

// barriers.c
extern u32 at_warp, at_cluster;
u64 __wb_warp(int op, u32 mask, u64 value, int source);
void reset_barriers(void);
void transfer_barriers(void);
void check_barrier(Thread* first, Thread* end);
void open_barriers(Thread* t);
void after_pass(void);
Event deadlock(void);

// memory.c
extern Region* wb_pages[PAGES];
void map_memory(void);
u64 as_virtual(u64 pointer);
char* wb_resolve(u64 pointer, u64 size, u64 alignment, enum Access access);
void wb_drop_locals(u32 keep);
void finish_copies(u32 groups);

// speculation.c
void map_global_memory(void);
// Returns what to access in place of `real`, which is in bounds.
char* in_global_memory(u64 pointer, char* real, u64 size, enum Access access);
__attribute__((noreturn)) void give_up(void);

// overlay.c
extern Overlay* overlay;
void reset_overlay(void);
int overlay_has_room(void);
char* in_overlay(char* real, u64 size, int writes);
void flush_overlay(void);
void wb_keep(char* resolved);
void defer(Update update);
int is_up_to_date(Overlay* view);
void write_back(Overlay* view);

// updates.c
void apply(const Update* update);

// watch.c
void note(Event event);
void complain(Event event);
void note_printed(u64 values);
void wb_record(u64 pointer, u64 size, u32 alignment, u32 flags, u32 site, u64 context);

// races.c
void reset_ordering(void);
void begin_ordering(void);
void transfer_ordering(void);
void publish_releases(void);
void end_ordering(void);
void order_block(u32 block);
void order_cluster(void);
void order_grid(void);
void order_arrival(u32 barrier);
void order_warps(u32 barrier, u32 waiting_warps);
void order_lanes(Thread* warp, u32 present, u32 named);
void wb_watch(u64 pointer, char* real, u64 size, u32 flags, u32 site);

#pragma GCC visibility pop

EXPORT void wb_start(Launch* given);
EXPORT u32 wb_resume(void);

#define EACH_LANE(lane, mask) \
    for (u32 rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

static inline __attribute__((always_inline)) u64 wait_in(enum State state) {
    Thread* self = current;
    self->state = state;
    self->site = wb_site;
    self->context = wb_context;
    switch_fiber(&self->fiber, &scheduler);
    return current->result;
}

// Released threads all start in the next pass, which keeps a warp's lanes in step.
static inline void release(Thread* t, u64 result) {
    t->state = READY;
    t->result = result;
    t->first_pass = pass + 1;
}

static inline Party party(Thread* t, u32 site) { return (Party){run, t->slot, site, 0}; }

static inline Event event_here(enum Status status, u64 pointer, u64 size, u64 extent) {
    return (Event){status, 1, party(current, wb_site), {0}, pointer, size, extent};
}

static inline u32 volume(Dim3 d) { return d.x * d.y * d.z; }

static inline int is_global(u64 pointer) {
    return pointer >> 58 == ARGUMENTS || pointer >> 58 == GLOBALS;
}

// For global memory, wb_pages has only the fast path's copies.
static inline Region* region_of(u64 pointer) {
    u32 page = pointer >> 58, slot = pointer >> 48 & (PAGE_SIZE - 1);
    if (page == ARGUMENTS) return launch->arguments + slot;
    return (page == GLOBALS ? launch->globals : wb_pages[page]) + slot;
}

// The page is left out, since a block sees a neighbour's shared memory through another.
static inline u64 offset_in(Region* region, u64 pointer) {
    return pointer % (1ull << 48) - region->origin % (1ull << 48);
}
