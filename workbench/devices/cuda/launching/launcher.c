// A launch's inner step as a Python built-in. docs/benchmarks.md has its cost beside Python's.
// It needs no Python.h: what it uses is declared here, and is all in the stable ABI.
typedef struct PyObject {
    long references;
    struct PyObject* type;
} PyObject;
typedef struct {
    const char* name;
    PyObject* (*function)(PyObject*, PyObject*);
    int flags;
    const char* doc;
} PyMethodDef;

enum { METH_O = 8 };

extern PyObject _Py_NoneStruct, PyBytes_Type;
void Py_IncRef(PyObject*);
char* PyBytes_AsString(PyObject*);
char* PyByteArray_AsString(PyObject*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PyObject* PyErr_Occurred(void);
void* PyEval_SaveThread(void);
void PyEval_RestoreThread(void*);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyTuple_GetItem(PyObject*, long);
int PyList_SetItem(PyObject*, long, PyObject*);

// CUlaunchConfig.
typedef struct {
    unsigned grid[3], block[3], shared_mem;
    void *stream, *attributes;
    unsigned attribute_count;
} Config;

// Packed by native.py, which keeps all that these point to alive.
typedef struct {
    int (*launch)(const Config*, void*, void**, void**);  // cuLaunchKernelEx
    void* (*current_stream)(void);                        // null if the config's stream is fixed
    const Config* config;
    void* function;
    PyObject *last_launch, *label, *retry;
    unsigned long count, offsets[];  // of the parameters in the packet
} Job;

// `packet` is exactly a bytes or a bytearray, of the size that the kernel takes.
static PyObject* run(PyObject* self, PyObject* packet) {
    const Job* job = (const Job*)PyBytes_AsString(PyTuple_GetItem(self, 0));
    char* data = packet->type == &PyBytes_Type ? PyBytes_AsString(packet)
                                               : PyByteArray_AsString(packet);
    void* parameters[job->count + 1];
    for (unsigned long n = 0; n < job->count; n++) parameters[n] = data + job->offsets[n];
    Config config = *job->config;
    if (job->current_stream) {
        config.stream = job->current_stream();
        if (PyErr_Occurred()) return 0;
    }
    // The driver blocks when its queue is full, and other threads must go on meanwhile.
    void* thread = PyEval_SaveThread();
    int status = job->launch(&config, job->function, parameters, 0);
    PyEval_RestoreThread(thread);
    if (status) return PyObject_CallFunctionObjArgs(job->retry, packet, (PyObject*)0);
    Py_IncRef(job->label);
    PyList_SetItem(job->last_launch, 0, job->label);
    Py_IncRef(&_Py_NoneStruct);
    return &_Py_NoneStruct;
}

static PyMethodDef definition = {"run", run, METH_O, 0};

// `held` is a tuple: the Job's bytes, and then whatever must outlive the function.
__attribute__((visibility("default"))) PyObject* wb_launcher(PyObject* held) {
    return PyCFunction_NewEx(&definition, held, 0);
}
