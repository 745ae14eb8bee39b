// A kernel's pointers and asynchronous copies. checks.ll has the fast paths.
#include "machine.h"

Region* wb_pages[PAGES];

static Region no_regions[PAGE_SIZE];
// A watched run goes on after a bad access: it reads zeros, and its writes are lost.
static _Alignas(64) char stand_ins[2][4096];

void map_memory(void) {
    for (u32 i = 0; i < PAGES; ++i) wb_pages[i] = no_regions;
    map_global_memory();
    for (u32 i = 0; i < cluster_size; ++i) wb_pages[CLUSTER + i] = launch->shared + i * PAGE_SIZE;
}

EXPORT Region* wb_region(u64 pointer) { return region_of(pointer); }
EXPORT u64 wb_virtual(u64 pointer) { return is_global(pointer) ? pointer : as_virtual(pointer); }

// Ends with zeros. An object's pointer to its vtable must mean the same to all of a source's kernels,
// so it is a CODE address, which this table turns into the variable's own.
extern const struct { u64 address, origin; } wb_vtables[];

// A real address was read from an array of pointers, or made from an integer. It may be in any argument.
u64 as_virtual(u64 pointer) {
    for (u32 i = 0; pointer >> 58 == CODE && wb_vtables[i].address; ++i)
        if (pointer >> 16 == wb_vtables[i].address >> 16)
            return wb_vtables[i].origin + pointer % (1 << 16);
    for (u32 slot = 0; pointer >> 48 == 0 && launch->arguments[slot].origin; ++slot)
        if (pointer - launch->homes[slot] < launch->arguments[slot].readable)
            return launch->arguments[slot].origin + (pointer - launch->homes[slot]);
    return pointer;
}

// Where a pointer leads in the caller's own memory, whichever view it came from.
u64 wb_address(u64 pointer) {
    Region* region = region_of(pointer);
    u32 page = pointer >> 58;
    if (!region->origin || page == LOCALS) return pointer;
    u64 start = page == ARGUMENTS ? launch->homes[region - launch->arguments] : (u64)region->base;
    return start + offset_in(region, pointer);
}

static __attribute__((noinline)) char* refuse(enum Status why, u64 pointer, u64 size, u64 alignment,
                                              int write) {
    Event event = event_here(why, pointer, size, alignment);
    event.region = *region_of(pointer);
    if (size > sizeof stand_ins[0]) stop(event);
    complain(event);
    return stand_ins[write];
}

// The result is good until the thread's next access. For longer, see wb_keep.
char* wb_resolve(u64 pointer, u64 size, u64 alignment, enum Access access) {
    if (size == 0) return stand_ins[0];
    if (!is_global(pointer)) pointer = as_virtual(pointer);
    Region* region = region_of(pointer);
    int write = access != READING;
    u64 offset = (pointer - region->origin) & ((1ull << 58) - 1);
    u64 extent = write ? region->writable : region->readable;
    int outside = offset >= extent || size > extent - offset;
    if (outside) return refuse(write ? BAD_WRITE : BAD_READ, pointer, size, alignment, write);
    if (pointer & (alignment - 1)) return refuse(MISALIGNED, pointer, size, alignment, write);
    char* real = region->base + offset;
    return is_global(pointer) ? in_global_memory(pointer, real, size, access) : real;
}

u64 __wb_map_shared(u64 pointer, u32 rank) {
    u32 page = pointer >> 58;
    if (rank >= cluster_size || (page != SHARED && page < CLUSTER))
        stop(event_here(BAD_RANK, pointer, rank, cluster_size));
    return (pointer << 6 >> 6) | (u64)(CLUSTER + rank) << 58;
}

// Local variables whose address is taken. Each one's origin holds the site that names it, so a
// pointer to one that is gone misses the next one in its slot. If it is the thread's `own`, another
// thread's pointer misses it too.

u32 wb_local_count(void) { return current->locals; }

u64 wb_register_local(char* base, u64 size, u32 site, int own) {
    if (current->locals == PAGE_SIZE) stop(event_here(TOO_MANY_LOCALS, 0, 0, PAGE_SIZE));
    u64 slot = current->locals++, name = site < 1 << 14 ? site : 0;
    u64 origin = (u64)LOCALS << 58 | slot << 48 | 1ull << 47 | name << 32;
    if (own) origin += current_slot * (u64)LOCAL_SPACING;
    wb_pages[LOCALS][slot] = (Region){origin, base, size, size};
    return origin;
}

void wb_drop_locals(u32 keep) {
    while (current->locals > keep) wb_pages[LOCALS][--current->locals] = (Region){0};
}

void __wb_local_atomic(u64 pointer, u64 size) {
    Event event = event_here(LOCAL_ATOMIC, pointer, size, 0);
    event.region = *region_of(pointer);
    complain(event);
}

// Asynchronous copies land as late as they may: when their thread waits for them.

static Copy* own_copies(void) { return launch->copies + (u64)(current - threads) * MAX_COPIES; }

static void land(u32 count) {
    Copy* queue = own_copies();
    for (Copy* copy = queue; copy < queue + count; ++copy) {
        if (launch->watch) wb_watch(copy->pointer, copy->to, copy->size, WRITES, copy->site);
        __builtin_memmove(copy->to, copy->from, copy->filled);
        __builtin_memset(copy->to + copy->filled, 0, copy->size - copy->filled);
    }
    current->copies -= count;
    __builtin_memmove(queue, queue + count, current->copies * sizeof(Copy));
}

void finish_copies(u32 groups) {
    u32 count = 0;
    while (count < current->copies && own_copies()[count].group < groups) ++count;
    land(count);
}

// The bytes past `filled` are set to zero.
void __wb_copy(u64 to, u64 from, u32 size, u32 filled, u32 bypasses_l1) {
    u32 site = wb_site, page = to >> 58;
    if (filled > size) filled = size;
    if (current->copies == MAX_COPIES) land(1);
    char *source = wb_resolve(from, filled, size, 0), *target = wb_resolve(to, size, size, 1);
    wb_keep(source);
    if (launch->watch && launch->watch->records) {
        u32 how = IN_FLIGHT | (bypasses_l1 ? BYPASSES_L1 : 0);
        int is_one_instruction = filled && size >= 4 && is_global(from) && page == SHARED;
        wb_record(from, filled, size, READS, site, wb_context);
        wb_record(to, size, size, WRITES | (is_one_instruction ? how : 0), site, wb_context);
    } else if (launch->watch) {
        wb_watch(from, source, filled, READS | BULK, site);
        wb_watch(to, target, size, WRITES | IN_FLIGHT, site);
    }
    own_copies()[current->copies++] =
        (Copy){target, source, to, size, filled, current->groups, site};
    // Only a copy into shared memory can be asynchronous, and a local variable may not last.
    if ((page != SHARED && page < CLUSTER) || from >> 58 == LOCALS) land(current->copies);
}

void __wb_commit_copies(void) { current->groups++; }

void __wb_await_copies(u32 pending_groups) {
    if (current->groups > pending_groups) finish_copies(current->groups - pending_groups);
}
