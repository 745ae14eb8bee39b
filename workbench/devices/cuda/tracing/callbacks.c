// All that CUPTI calls back. These run inside CUDA's calls, on any thread, so Python would be both
// slow and unsafe here: a thread that waits for the GIL may hold a lock that its holder wants.
typedef unsigned int u32;
typedef unsigned long u64;
typedef struct PyObject PyObject;

void* calloc(u64, u64);
void* realloc(void*, u64);
void* memcpy(void*, const void*, u64);
void free(void*);
char* strdup(const char*);
int clock_gettime(int, long*);
int sched_yield(void);
u64 pthread_self(void);

int PyGILState_Check(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
void* PyGILState_GetThisThreadState(void);
PyObject* PyThreadState_GetFrame(void*);
PyObject* PyFrame_GetBack(PyObject*);
PyObject* PyFrame_GetCode(PyObject*);
int PyFrame_GetLineNumber(PyObject*);
PyObject* PyUnicode_InternFromString(const char*);
PyObject* PyObject_GetAttr(PyObject*, PyObject*);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyDict_GetItem(PyObject*, PyObject*);
long PyLong_AsLong(PyObject*);
void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
void PyErr_Restore(PyObject*, PyObject*, PyObject*);
void PyErr_WriteUnraisable(PyObject*);
void Py_DecRef(PyObject*);

// Lists that any thread may add to, and that Python copies.

typedef struct {
    char* items;
    u64 count, room, most;
    char lock, overflowed;
} List;

static void lock(List* list) {
    while (__atomic_test_and_set(&list->lock, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock(List* list) { __atomic_clear(&list->lock, __ATOMIC_RELEASE); }

static int append(List* list, const void* item, u64 size) {
    lock(list);
    if (list->count == list->room && list->count < list->most) {
        char* larger = realloc(list->items, (2 * list->room + 1024) * size);
        if (larger) list->items = larger, list->room = 2 * list->room + 1024;
    }
    int fits = list->count < list->room && list->count < list->most;
    if (fits) memcpy(list->items + size * list->count++, item, size);
    list->overflowed |= !fits;
    unlock(list);
    return fits;
}

void wb_copy(List* list, void* target, u64 start, u64 size) {
    lock(list);
    memcpy(target, list->items + start, size);
    unlock(list);
}

// Empties a list. Each of its items starts with a pointer to memory that it owns, or with null.
void wb_clear(List* list, u64 size) {
    lock(list);
    for (u64 n = 0; n < list->count; n++) free(*(void**)(list->items + n * size));
    free(list->items);
    list->items = 0, list->count = list->room = list->overflowed = 0;
    unlock(list);
}

// Buffers for activity records.

enum { BUFFER_BYTES = 1 << 18 };
typedef struct {
    void* data;
    u64 used;
} Buffer;

List wb_buffers;

void wb_lend_buffer(void** data, u64* size, u64* most_records) {
    *data = wb_buffers.overflowed ? 0 : calloc(BUFFER_BYTES, 1);
    *size = *data ? BUFFER_BYTES : 0;
    *most_records = 0;
}

void wb_take_buffer_back(void* context, u32 stream, void* data, u64 size, u64 used) {
    Buffer filled = {data, used};
    if (!append(&wb_buffers, &filled, sizeof filled)) free(data);
}

// The line of the user's Python that makes a call.

// `files` has the number of each file that was seen, which is 0 for a library's. `number_of` gives
// it for a frame. With no `main_thread`, lines are off.
struct {
    PyObject *files, *number_of;
    void* main_thread;
} wb_lines;

static long file_number(PyObject* frame) {
    static PyObject* attribute;
    if (!attribute) attribute = PyUnicode_InternFromString("co_filename");
    PyObject *code = PyFrame_GetCode(frame), *file = PyObject_GetAttr(code, attribute);
    PyObject *known = file ? PyDict_GetItem(wb_lines.files, file) : 0, *asked = 0;
    if (file && !known) known = asked = PyObject_CallFunctionObjArgs(wb_lines.number_of, frame, 0L);
    long number = known ? PyLong_AsLong(known) : 0;
    if (!known) PyErr_WriteUnraisable(0);
    Py_DecRef(asked), Py_DecRef(file), Py_DecRef(code);
    return number;
}

// Returns the file's number in the high half, and the line in the low one.
static u64 innermost_place(void* thread) {
    PyObject* frame = thread ? PyThreadState_GetFrame(thread) : 0;
    while (frame) {
        u64 file = file_number(frame), line = file ? (u32)PyFrame_GetLineNumber(frame) : 0;
        PyObject* outer = file ? 0 : PyFrame_GetBack(frame);
        Py_DecRef(frame);
        if (file) return file << 32 | line;
        frame = outer;
    }
    return 0;
}

// A thread with none of the user's code, such as autograd's, is taken to work for the main one.
static u64 users_place(void* thread) {
    int held = PyGILState_Ensure();
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    u64 place = wb_lines.main_thread ? innermost_place(thread) : 0;
    if (!place) place = innermost_place(wb_lines.main_thread);
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(held);
    return place;
}

// Calls of the driver. api_calls.py has the same constants and layouts.

enum { DRIVER_API = 1, RESOURCE = 3, NODE_CREATED = 13, MOST_IDS = 2000, MONOTONIC = 1, DEPTH = 8 };
enum { LAUNCHES_A_KERNEL = 1, UNDER_A_LOCK = 2 };
enum { FAILED = 1, CAPTURED = 2, IN_PYTHON = 4, OUR_OWN = 8 };

// CUpti_CallbackData.
typedef struct {
    int is_leaving;
    const char* function;
    const void* parameters;
    const int* result;
    const char* symbol;
    void* context;
    u32 context_id;
    u64* own;
    u32 correlation;
} CallbackData;

typedef struct {
    char* symbol;
    long start, end;
    u64 place;
    u32 correlation, thread, id, flags;
} Call;

List wb_calls;
unsigned char wb_traits[MOST_IDS];
// Whether a call that ran a kernel keeps its name.
int wb_keeps_symbols;
// If set, it hears of both ends of each kernel's launch, and of each resource.
void (*volatile wb_hook)(u32 domain, u32 id, const void* data);
// If set, it hears of each call that a capture has taken.
void (*volatile wb_on_captured)(void);

// The calls that this thread is in.
static __thread Call open_calls[DEPTH];
static __thread u64 latest;
static __thread int own_work;

void wb_count_own_work(int change) { own_work += change; }

static long now(void) {
    long time[2];
    clock_gettime(MONOTONIC, time);
    return time[0] * 1000000000 + time[1];
}

static void enter(u32 id, const CallbackData* data) {
    void* thread = PyGILState_GetThisThreadState();
    int may_take_the_gil = thread && (!(wb_traits[id] & UNDER_A_LOCK) || PyGILState_Check());
    u64 place = wb_lines.main_thread && may_take_the_gil ? users_place(thread) : 0;
    u32 flags = (thread ? IN_PYTHON : 0) | (own_work ? OUR_OWN : 0);
    *data->own = ++latest;
    Call call = {0, now(), 0, place, data->correlation, pthread_self(), id, flags};
    open_calls[latest % DEPTH] = call;
}

static void leave(u32 id, const CallbackData* data) {
    Call call = open_calls[*data->own % DEPTH];
    // It may have begun before we subscribed.
    if (call.id != id || call.correlation != data->correlation) return;
    call.end = now();
    if (*data->result) call.flags |= FAILED;
    int ran_a_kernel = wb_traits[id] & LAUNCHES_A_KERNEL && !(call.flags & (FAILED | CAPTURED));
    if (wb_keeps_symbols && ran_a_kernel && data->symbol) call.symbol = strdup(data->symbol);
    if (!append(&wb_calls, &call, sizeof call)) free(call.symbol);
    void (*on_captured)(void) = wb_on_captured;
    if (on_captured && call.flags & CAPTURED && !own_work) on_captured();
}

void wb_callback(void* unused, u32 domain, u32 id, const CallbackData* data) {
    void (*hook)(u32, u32, const void*) = own_work ? 0 : wb_hook;
    if (domain == RESOURCE) {
        if (id == NODE_CREATED) open_calls[latest % DEPTH].flags |= CAPTURED;
        else if (hook) hook(domain, id, data);
    } else if (domain == DRIVER_API && id < MOST_IDS) {
        if (!(wb_traits[id] & LAUNCHES_A_KERNEL)) hook = 0;
        if (data->is_leaving) leave(id, data);
        if (hook) hook(domain, id, data);
        if (!data->is_leaving) enter(id, data);
    }
}
