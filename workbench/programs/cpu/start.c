// What a program links in place of a C start-up file and CUDA's runtime, whose calls the parent
// process answers. It calls nothing with a name that a variable might have, such as `signal`.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../connection.h"

// The program's pointers lead to `arena`, where device memory is protected. Copies use `window`.
static u64 arena, arena_size;
static char *window, *stack_top;

char* __wb_reachable(u64 address) {
    return address - arena < arena_size ? window + (address - arena) : (char*)address;
}

// The parent notes the line. It gives 0 if the program can go on.
static void on_signal(int number, siginfo_t* info, void* context) {
    u64 address = (u64)info->si_addr;
    u64 words[] = {number, address, (u64)stack_top - address < 1ull << 36};
    if (!__wb_send("signal", words, 3)) return;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pthread_kill(pthread_self(), number);
}

// The sizes of recent heap blocks, by their first byte, with which copies are checked.
static struct { void* start; u64 size; } blocks[1 << 16];

static u64 slot_of(const void* start) { return (u64)start * 0x9e3779b97f4a7c15 >> 48; }

static void* noted(void* start, u64 size) {
    // One word holds the size and a check of the address, since threads may share a slot.
    u64 check = (u64)start >> 4 << 40;
    blocks[slot_of(start)].start = size >> 40 ? NULL : start;
    blocks[slot_of(start)].size = check | size;
    return start;
}

static void forget(void* start) {
    if (blocks[slot_of(start)].start == start) blocks[slot_of(start)].start = NULL;
}

u64 __wb_bytes_at(const void* start, u64 declared) {
    u64 size = blocks[slot_of(start)].size ^ (u64)start >> 4 << 40;
    return start && blocks[slot_of(start)].start == start && !(size >> 40) ? size : declared;
}

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t);
void __libc_free(void*);

// A program may bring its own.
#define WEAK __attribute__((weak))
WEAK void* malloc(size_t size) { return noted(__libc_malloc(size), size); }
WEAK void* calloc(size_t n, size_t size) { return noted(__libc_calloc(n, size), n * size); }
WEAK void* realloc(void* old, size_t size) {
    forget(old);
    return noted(__libc_realloc(old, size), size);
}
WEAK void free(void* start) {
    u64 word = (u64)start;
    if (word - arena < arena_size) {
        __wb_send("free", &word, 1);
        abort();
    }
    forget(start);
    __libc_free(start);
}

// A system call on protected memory fails with no signal, and would silently move no bytes. So
// these touch each page first.
static void touch(const volatile char* start, size_t size) {
    if ((u64)start - arena >= arena_size) return;
    for (const volatile char* at = start; at < start + size; at += 4096 - (u64)at % 4096) *at;
}

size_t __real_fread(void*, size_t, size_t, FILE*);
size_t __real_fwrite(const void*, size_t, size_t, FILE*);

size_t __wrap_fread(void* to, size_t size, size_t count, FILE* file) {
    touch(to, size * count);
    return __real_fread(to, size, count, file);
}
size_t __wrap_fwrite(const void* from, size_t size, size_t count, FILE* file) {
    touch(from, size * count);
    return __real_fwrite(from, size, count, file);
}

ssize_t __read(int, void*, size_t), __write(int, const void*, size_t);
ssize_t __pread64(int, void*, size_t, off_t), __pwrite64(int, const void*, size_t, off_t);

// A program may have variables with these names.
WEAK ssize_t read(int file, void* to, size_t size) {
    return touch(to, size), __read(file, to, size);
}
WEAK ssize_t write(int file, const void* from, size_t size) {
    return touch(from, size), __write(file, from, size);
}
WEAK ssize_t pread(int file, void* to, size_t size, off_t at) {
    return touch(to, size), __pread64(file, to, size, at);
}
WEAK ssize_t pwrite(int file, const void* from, size_t size, off_t at) {
    return touch(from, size), __pwrite64(file, from, size, at);
}

// The C library leaves these to each executable.
void* __dso_handle;
int __cxa_atexit(void (*)(void*), void*, void*);
int atexit(void (*function)(void)) { return __cxa_atexit((void (*)(void*))function, NULL, NULL); }

static void connect_to_parent(char** argv) {
    int connection, memory;
    const char* given = getenv("WORKBENCH_DEVICE_MEMORY");
    if (!given || sscanf(given, "%d %d %lu %lu", &connection, &memory, &arena, &arena_size) != 4)
        _exit(EXIT_FAILURE);
    __wb_connect(connection);
    int flags = MAP_SHARED | MAP_NORESERVE;
    u64 placed = (u64)mmap((void*)arena, arena_size, PROT_NONE, flags, memory, 0);
    window = mmap(NULL, arena_size, PROT_READ | PROT_WRITE, flags, memory, 0);
    u64 is_mapped = placed == arena && window != MAP_FAILED;
    if (!__wb_send("start", &is_mapped, 1)) return;
    execv("/proc/self/exe", argv);
    _exit(EXIT_FAILURE);
}

static void catch_signals(void) {
    static char spare_stack[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGINT};
    for (u64 i = 0; i < sizeof numbers / sizeof *numbers; ++i) sigaction(numbers[i], &action, NULL);
}

typedef void Initializer(int, char**, char**);
extern Initializer *__init_array_start[], *__init_array_end[];

static void initialize(int argc, char** argv, char** environment) {
    connect_to_parent(argv);
    catch_signals();
    for (Initializer** each = __init_array_start; each < __init_array_end; ++each)
        (*each)(argc, argv, environment);
}

// The dynamic loader calls this first, which saves reading the arguments in assembly.
static int argument_count;
static char** arguments;
static void keep_arguments(int argc, char** argv, char** environment) {
    argument_count = argc, arguments = argv;
}
__attribute__((used, section(".preinit_array"))) static Initializer* first = keep_arguments;

int main(int, char**, char**);
int __libc_start_main(void* main, int, char**, Initializer*, void*, void*, void* stack_end);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    stack_top = __builtin_frame_address(0);
    // There is no caller for a backtrace to look for.
#ifdef __x86_64__
    __asm__(".cfi_undefined rip");
#else
    __asm__(".cfi_undefined x30");
#endif
    __libc_start_main(main, argument_count, arguments, initialize, NULL, NULL, stack_top);
}

// What clang's code for a .cu file calls before main(). The "binary" holds the file's number.

void** __cudaRegisterFatBinary(void** wrapper) { return (void**)atol(wrapper[1]); }
void __cudaRegisterFatBinaryEnd(void** file) {}
void __cudaUnregisterFatBinary(void** file) {}

void __cudaRegisterFunction(void** file, const char* stub, char* unused, const char* symbol) {
    u64 words[] = {(u64)file, (u64)stub, (u64)symbol, strlen(symbol)};
    __wb_send("kernel", words, 4);
}

extern char __start_wb_managed[] WEAK, __stop_wb_managed[] WEAK;

void __cudaRegisterVar(void** file, char* shadow, char* unused, const char* symbol, int is_extern,
                       size_t size) {
    u64 is_managed = shadow >= __start_wb_managed && shadow < __stop_wb_managed;
    u64 words[] = {(u64)file, (u64)shadow, (u64)symbol, strlen(symbol), size, is_managed};
    if (!is_extern) __wb_send("variable", words, 6);
}

// kernel<<<...>>>(...) pushes its configuration. The kernel's stub pops it, and calls
// cudaLaunchKernel. An argument may launch another kernel in between.

typedef struct { unsigned x, y, z; } Dim3;
typedef struct { Dim3 grid, block; size_t shared; void *stream, *caller; } Configuration;
static __thread Configuration configurations[16];
static __thread unsigned pushed;
// Where the latest <<<>>> is, until it is launched.
static __thread void* caller;

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void* stream) {
    void* from = __builtin_return_address(0);
    configurations[pushed++ % 16] = (Configuration){grid, block, shared, stream, from};
    return 0;
}

int __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* shared, void** stream) {
    Configuration top = configurations[--pushed % 16];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    caller = top.caller;
    return 0;
}

int cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** values, size_t shared,
                     void* stream) {
    u64 words[] = {(u64)caller, (u64)kernel, (u64)&grid, (u64)&block,
                   (u64)values, shared, (u64)stream};
    caller = NULL;
    return __wb_send("cudaLaunchKernel", words, 7);
}
