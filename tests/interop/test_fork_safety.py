"""A child that is forked while another thread is at work can use the CPU device."""

import sys

import pytest
from sources import run_python

pytestmark = [pytest.mark.cpu, pytest.mark.skipif(sys.platform != "linux", reason="needs fork")]

# `busy` runs in a thread, and sets `begun[0]` once it is under way. It ends when `stop[0]` is set.
PROGRAM = """
import os, signal, sys, threading, time, numpy as np, workbench as wb
sys.path.insert(0, "tests")
begun, stop, out = (np.zeros(1, "i4") for _ in range(3))
wait = wb.kernel('''__global__ void wait(volatile int* begun, volatile int* stop) {
    *begun += 1; while (!*stop); }''')

def pause(*_):
    begun[0] = 1
    while not stop[0]:
        time.sleep(0.01)

def in_child():
    done = np.ones(1, "i4")
    wait[1](out, done, block_dim=1)
    assert not wb.check(wait[1](out, done, block_dim=1, record_cmd=True)).findings

exec(sys.argv[1])
thread = threading.Thread(target=busy)
thread.start()
while not begun[0] and thread.is_alive():
    time.sleep(0.01)
if not (child := os.fork()):
    signal.alarm(60)
    in_child()
    print(begun[0], out[0], flush=True)
    os._exit(0)
stop[0] = 1
thread.join()
os.waitpid(child, 0)
"""
BUSY = {
    "a launch": "def busy(): wait[1](begun, stop, block_dim=1)",
    "a check": """
config = wb.Config(pre_hook=pause)
def busy(): wb.check(wait[1](out * 0, out + 1, block_dim=1, config=config, record_cmd=True))
""",
    "a capture": """
def busy():
    with wb.capture():
        wait[1](out * 0, out + 1, block_dim=1)
        pause()
""",
    "an autotuned launch": """
wait = wb.autotune([wb.Config(num_warps=1)], key=[])(wait)
def in_child(): wait[1](out, out + 1)
def busy():
    with wait._lock:
        pause()
""",
    "a cached property": """
from workbench.devices.compiling.program import Program
member = vars(Program)["digest"]
real = member.func
member.func = lambda self: (threading.current_thread() is thread and pause(), real(self))[1]
def busy(): Program("", "k.cu", "k").digest
def in_child(): wb.kernel("__global__ void k(int* x) { *x = 1; }")[1](out, block_dim=1)
""",
}
TRITON = """
import triton_kernels as kernels
from triton.runtime.interpreter import interpreter_builder as builder
add, real = wb.kernel(kernels.add), builder.create_masked_store
def store(*args):
    if threading.current_thread() is thread:
        pause()
    return real(*args)
builder.create_masked_store = store
def busy(): add[1,](out * 0, out * 0, out * 0, 1, 16)
def in_child(): add[1,](out + 1, out * 0, out, 1, 16)
"""


@pytest.mark.parametrize(
    "busy",
    [
        *(pytest.param(code, id=name) for name, code in BUSY.items()),
        pytest.param(TRITON, id="Triton's interpreter", marks=pytest.mark.triton),
    ],
)
def test_the_child_does_not_wait_for_a_thread_that_it_lacks(busy):
    done = run_python(PROGRAM, busy, WORKBENCH_DEVICE="cpu")
    assert done.stdout == "1 1\n", done.stderr
