// Launch.launch's inner step as a Python built-in. docs/benchmarks.md has its cost beside Python's.
// It needs no Python.h: what it uses is declared here, and is all in the stable ABI.
typedef struct PyObject PyObject;
typedef struct {
    const char* name;
    PyObject* (*function)(PyObject*, PyObject*);
    int flags;
    const char* doc;
} PyMethodDef;

enum { METH_NOARGS = 4 };

extern PyObject _Py_NoneStruct;
void Py_IncRef(PyObject*);
char* PyBytes_AsString(PyObject*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PyObject* PyErr_Occurred(void);
void* PyEval_SaveThread(void);
void PyEval_RestoreThread(void*);
PyObject* PyObject_CallNoArgs(PyObject*);
PyObject* PyTuple_GetItem(PyObject*, long);
int PyList_SetItem(PyObject*, long, PyObject*);

// CUlaunchConfig.
typedef struct {
    unsigned grid[3], block[3], shared_mem;
    void *stream, *attributes;
    unsigned attribute_count;
} Config;

// Packed by launcher.py, which keeps all that these point to alive.
typedef struct {
    int (*launch)(const Config*, void*, void**, void**);  // cuLaunchKernelEx
    void* (*current_stream)(void);                        // null if the config's stream is fixed
    const Config* config;
    void* function;
    void** parameters;
    PyObject *last_launch, *label, *retry;
} Job;

static PyObject* run(PyObject* self, PyObject* unused) {
    const Job* job = (const Job*)PyBytes_AsString(PyTuple_GetItem(self, 0));
    Config config = *job->config;
    if (job->current_stream) {
        config.stream = job->current_stream();
        if (PyErr_Occurred()) return 0;
    }
    // The driver blocks when its queue is full, and other threads must go on meanwhile.
    void* thread = PyEval_SaveThread();
    int status = job->launch(&config, job->function, job->parameters, 0);
    PyEval_RestoreThread(thread);
    if (status) return PyObject_CallNoArgs(job->retry);
    Py_IncRef(job->label);
    PyList_SetItem(job->last_launch, 0, job->label);
    Py_IncRef(&_Py_NoneStruct);
    return &_Py_NoneStruct;
}

static PyMethodDef definition = {"run", run, METH_NOARGS, 0};

// `held` is a tuple: the Job's bytes, and then whatever must outlive the function.
__attribute__((visibility("default"))) PyObject* wb_launcher(PyObject* held) {
    return PyCFunction_NewEx(&definition, held, 0);
}
