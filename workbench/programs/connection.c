// Sends a program's calls to the parent process. While it waits for the result, the program does
// what the parent asks of its memory. connection.py is the other side.
#define _GNU_SOURCE
#include "connection.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <unwind.h>

enum { MAX_WORDS = 16, MAX_FRAMES = 32 };
enum { RETURN, READ, WRITE, COPY, PROTECT, CALL, PRINT };

// A message with no name says that a command is done.
typedef struct {
    char name[64];
    u64 thread, word_count, frame_count, words[MAX_WORDS], frames[MAX_FRAMES];
} Message;
typedef struct { u64 kind, a, b, c, d, e, f; } Command;

static int connection;
static pid_t process;
static pthread_mutex_t calling = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void __wb_connect(int descriptor) {
    connection = descriptor, process = getpid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // As on a terminal, what was printed before a crash is not lost.
    setvbuf(stdout, NULL, _IOLBF, 0);
}

static void transfer(int sending, void* data, u64 size) {
    for (char* at = data; size;) {
        // A program's own variable called `send` or `read` would take that function's place.
        ssize_t n = sending ? sendto(connection, at, size, MSG_NOSIGNAL, NULL, 0)
                            : recvfrom(connection, at, size, 0, NULL, NULL);
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) _exit(EXIT_FAILURE);
        at += n, size -= n;
    }
}

static void obey(Command c) {
    // Bytes pass through a buffer, so that a bad pointer faults here, and between messages.
    char buffer[4096];
    Message done = {0};
    if (c.kind == WRITE || c.kind == PRINT) transfer(0, buffer, c.b);
    switch (c.kind) {
        case READ: memcpy(buffer, __wb_reachable(c.a), c.b); break;
        case WRITE: memcpy(__wb_reachable(c.a), buffer, c.b); break;
        case PRINT: fwrite(buffer, 1, c.b, c.a == STDERR_FILENO ? stderr : stdout); break;
        case PROTECT: mprotect((void*)c.a, c.b, c.c ? PROT_READ | PROT_WRITE : PROT_NONE); break;
        case CALL: ((void (*)(u64, u64, u64))c.a)(c.b, c.c, c.d); break;
        case COPY:
            for (u64 row = 0; row < c.d; ++row)
                memmove(__wb_reachable(c.a + row * c.e), __wb_reachable(c.b + row * c.f), c.c);
    }
    transfer(1, &done, sizeof done);
    if (c.kind == READ) transfer(1, buffer, c.b);
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context* context, void* state) {
    Message* message = state;
    int exact;
    u64 address = _Unwind_GetIPInfo(context, &exact);
    // A return address may be in the line after its call.
    message->frames[message->frame_count++] = address - !exact;
    return message->frame_count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

u64 __wb_send(const char* name, const u64* words, u64 count) {
    // A forked child has no device, as in CUDA.
    enum { INITIALIZATION_ERROR = 3 };
    if (getpid() != process) return INITIALIZATION_ERROR;
    int saved_errno = errno;
    Message message = {.thread = (u64)pthread_self(), .word_count = count};
    strncpy(message.name, name, sizeof message.name - 1);
    memcpy(message.words, words, count * sizeof *words);
    _Unwind_Backtrace(note_frame, &message);
    pthread_mutex_lock(&calling);
    transfer(1, &message, sizeof message);
    Command command;
    while (transfer(0, &command, sizeof command), command.kind != RETURN) obey(command);
    pthread_mutex_unlock(&calling);
    errno = saved_errno;
    return command.a;
}
