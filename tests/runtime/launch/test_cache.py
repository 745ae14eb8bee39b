"""A repeated wb.launch takes a fast path, which must act just as the slow one does."""

import gc
import random
import runpy
import sys
import weakref
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from sources import ROOT, listed

import workbench as wb
from workbench import errors
from workbench.runtime.kernel import Kernel

SOURCE = """#include <workbench.cuh>
__global__ void plain(char c, double d, int* y, long long n) { *y = STEP; }
__global__ void bounded(wb::bounds<1> b, char c, double d, int* y, long long n) { *y = STEP; }
"""


@pytest.fixture
def slow_path():
    with mock.patch.object(Kernel, "prepare", autospec=True, side_effect=Kernel.prepare) as spy:
        yield spy


@pytest.mark.cpu
@pytest.mark.parametrize("name", ["plain", "bounded"])
def test_it_sends_what_a_recorded_launch_would(monkeypatch, slow_path, name):
    """Only a GPU takes the fast path with arrays, so the CPU device just notes what it is sent."""
    device, sent, rng = wb.set_device("cpu"), [], random.Random(0)
    kernel = wb.kernel(SOURCE, name, grid_stride=True, defines={"STEP": 1})
    arrays = [np.zeros(4, np.int32) for _ in range(3)]

    def bind(call, stream):
        return lambda packet: sent.append(
            (call.function, bytes(packet), call.bounds, call.shared_mem)
        )

    monkeypatch.setattr(device.memory, "address_reader", lambda *_: lambda array: array.ctypes.data)
    monkeypatch.setattr(device.executor, "bind", bind)
    choices = [{}, {"block_dim": 32}, {"block_dim": (64,)}, {"shared_mem": 8}, {"max_blocks": 1}]
    choices += [{"cluster_dim": 2}, {"config": wb.Config({"STEP": 2}, num_warps=1)}]
    choices += [{"block_dim": lambda m: 32 + m["c"] % 2}, {"device": "cpu"}]
    for _ in range(1000):
        inputs = [rng.randrange(-128, 128), rng.random(), rng.choice(arrays), rng.getrandbits(63)]
        size = rng.choice([2, 1000, lambda m: 600 + m["c"] % 2])
        options = {rng.choice(["dim", "grid"]): size, **rng.choice(choices)}
        wb.launch(kernel, inputs=inputs, **options)
        used_on, used_with, _ = kernel.definition.latest[0]
        assert (used_on, used_with.kwargs) == (device, options.get("config", wb.Config()).kwargs)
        cmd = wb.launch(kernel, inputs=inputs, **options, record_cmd=True)
        assert sent.pop() == (
            cmd.state.call.function,
            bytes(cmd.packet),
            cmd.bounds,
            cmd.shared_mem,
        )
    assert slow_path.call_count < 1000 + 100


def test_it_follows_its_arguments(device, saxpy, xp, slow_path):
    x, outputs = xp.ones(300, "f4"), [xp.zeros(300, "f4") for _ in range(3)]
    for a, y in enumerate(outputs):
        wb.launch(saxpy, 300, [float(a), x, y, 300 - a])
        saxpy[2](1.0, x, y, 300)
    assert [listed(y)[297:] for y in outputs] == [[1, 1, 1], [2, 2, 1], [3, 1, 1]]
    assert slow_path.call_count == (6 if device.emulated else 2)

    cmd = wb.launch(saxpy, 300, [1.0, x, x, 300], record_cmd=True)
    address = outputs[2].ctypes.data if device.emulated else outputs[2].data.ptr
    cmd.set_param_by_name_from_ctype("y", address)
    assert wb.measure(cmd).median > 0
    del cmd, y
    slow_path.reset_mock()
    alive = list(map(weakref.ref, outputs))
    outputs.clear()
    gc.collect()
    assert [each() for each in alive] == [None] * 3


def test_it_is_checked_watched_and_warned_of_like_the_first(saxpy, xp):
    x, y = xp.ones(8, "f4"), xp.zeros(8, "f4")
    good = {"dim": 8, "inputs": [1.0, x, y, 8], "block_dim": (8,)}
    wb.launch(saxpy, **good)
    for change in (
        {"inputs": [1.0, x.astype("f8"), y, 8]},
        {"inputs": [1.0, x[::2], y, 8]},
        {"inputs": [1.0, x, y, 2**31]},
        {"inputs": [1e39, x, y, 8]},
        {"dim": 8.0},
        {"block_dim": (8.0,)},
        {"grid": 8},
        {"adj_inputs": [1.0]},
    ):
        with pytest.raises(wb.WorkbenchError):
            wb.launch(saxpy, **good | change)
    with wb.record() as log:
        wb.launch(saxpy, **good)
    with wb.capture() as graph:
        wb.launch(saxpy, **good)
    for _ in range(2):
        with pytest.warns(errors.NoEffectWarning):
            wb.launch(saxpy, **good, config=wb.Config({"TYPO": 1}))
    assert (len(log), len(graph.nodes), listed(y)) == (1, 1, [4] * 8)


def test_a_config_may_take_a_parameter_away(xp):
    source = """__global__ void put(int* y
    #ifndef ALONE
        , int extra
    #endif
    ) { *y += 1; }"""
    kernel, y = wb.kernel(source), xp.zeros(1, "i4")
    for _ in range(2):
        wb.launch(kernel, 1, [y], block_dim=1, config=wb.Config({"ALONE": 1}))
        wb.launch(kernel, 1, [y, 0], block_dim=1)
    assert listed(y) == [4]


@pytest.fixture
def address_reader(monkeypatch):
    """The GPU's readers, which here take tensors on the host: their device's index is -1."""
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=None))
    reader = runpy.run_path(ROOT / "workbench/interop/array_addresses.py")["address_reader"]
    monkeypatch.undo()
    return lambda like, *needs: reader(like, -1, *needs)


@pytest.mark.cpu
@pytest.mark.torch
@pytest.mark.parametrize(
    ("dtype", "spoil", "complaint"),
    [
        ("float32", lambda x: x[2:6], "aligned to 16"),
        ("complex64", lambda x: x.conj(), "lazy"),
        ("float32", lambda x: x._neg_view(), "lazy"),
    ],
)
def test_it_refuses_the_tensors_that_the_binder_does(
    monkeypatch, address_reader, slow_path, dtype, spoil, complaint
):
    import torch

    device = wb.set_device("cpu")
    monkeypatch.setattr(device.memory, "address_reader", address_reader)
    monkeypatch.setattr(device.executor, "bind", lambda *_: lambda packet: None)
    kernel = wb.kernel("__global__ void take(T* x) {}")
    wide, narrow = wb.Config({"T": "float4"}), wb.Config({"T": "float2"})
    x = torch.zeros(8, dtype=getattr(torch, dtype))
    for config in (wide, wide, narrow, narrow):
        wb.launch(kernel, 1, [x], config=config)
    assert slow_path.call_count == 2
    for _ in range(2):
        with pytest.raises(wb.WorkbenchError, match=complaint):
            wb.launch(kernel, 1, [spoil(x)], config=wide)
        wb.launch(kernel, 1, [x], config=wide)


@pytest.mark.cpu
def test_an_array_that_takes_a_dead_ones_id_is_checked_again(monkeypatch, slow_path):
    device = wb.set_device("cpu")

    def address_of(array):
        if array.dtype != np.int32:
            raise ValueError
        return array.ctypes.data

    sent = []
    monkeypatch.setattr(device.memory, "address_reader", lambda *_: address_of)
    monkeypatch.setattr(device.memory, "is_fixed", lambda array: True)
    monkeypatch.setattr(device.executor, "bind", lambda *_: sent.append)
    kernel, whole = wb.kernel("__global__ void take(int* x) {}"), np.zeros(64, np.int32)
    for start in range(20):
        kernel[1](whole[start:])
        with pytest.raises(errors.ArgumentTypeError, match="needs an array of int32"):
            kernel[1](whole.view(np.float32))
    addresses = [int.from_bytes(packet, "little") - whole.ctypes.data for packet in sent]
    assert (addresses, slow_path.call_count) == (list(range(0, 80, 4)), 1 + 20)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["data", "dtype", "strides"])
def test_a_cupy_array_cannot_be_given_other_memory(name):
    """The cache checks such an array only once."""
    array = wb.get_device("cuda").xp.zeros(4)
    with pytest.raises(AttributeError):
        setattr(array, name, getattr(array, name))


@pytest.mark.triton
@pytest.mark.gpu
def test_triton_gets_the_code_for_each_alignment_and_size(slow_path):
    from triton_kernels import add

    xp, kernel = wb.set_device("cuda").xp, wb.kernel(add)
    x, out = xp.arange(80, dtype="f4"), xp.zeros(64, "f4")
    cases = [(start, n) for start in (0, 1, 4) for n in (1, 16, 17, 32)] * 2
    for start, n in cases:
        out.fill(0)
        kernel[1](x[start:], x, out, n, BLOCK_SIZE=64)
        assert listed(out) == [start + 2 * i if i < n else 0 for i in range(64)]
    assert slow_path.call_count == 2 * 3
