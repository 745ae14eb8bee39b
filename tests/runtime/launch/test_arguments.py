"""The binder: what arrives, and what is refused."""

import ctypes
import gc
import struct
import weakref

import numpy as np
import pytest
from sources import factor, listed

import workbench as wb
from workbench import errors

pytestmark = pytest.mark.usefixtures("device")


def echo(ctype, xp, dtype):
    source = "#include <cuda_fp16.h>\n__global__ void echo(T value, T* out) { *out = value; }"
    out = xp.zeros(1, dtype)
    return wb.launch(wb.kernel(source, defines={"T": ctype}), 1, [0, out], record_cmd=True), out


@pytest.mark.parametrize(
    ("ctype", "dtype"),
    [
        ("signed char", np.int8),
        ("unsigned short", np.uint16),
        ("int", np.int32),
        ("long long", np.int64),
        ("size_t", np.uint64),
    ],
)
def test_integers_arrive_exactly_up_to_their_limits(xp, ctype, dtype):
    cmd, out = echo(ctype, xp, dtype)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for value in (low, dtype(5), high):
        cmd.set_param_by_name("value", value)
        cmd.launch()
        assert listed(out) == [value]
    for value in (low - 1, high + 1, 10**5000):
        with pytest.raises(errors.RangeError, match="'value'"):
            cmd.set_param_by_name("value", value)
    assert cmd.packet.to_frame().value[0] == cmd.args["value"] == high


@pytest.mark.parametrize(("ctype", "dtype"), [("__half", "f2"), ("float", "f4"), ("double", "f8")])
def test_floats_arrive_at_their_own_width(xp, ctype, dtype):
    cmd, out = echo(ctype, xp, dtype)
    for value in (2.5, 3, np.float32(0.1), np.float64(-0.3), -np.inf, np.array(1.5), np.nan):
        cmd.set_param_at_index(0, value)
        cmd.launch()
        np.testing.assert_array_equal(wb.to_numpy(out), np.array([value]).astype(dtype))
    with pytest.raises(errors.RangeError):
        cmd.set_param_at_index(0, 10**400 if ctype == "double" else 1e39)


def test_bool_enum_bfloat16_and_vectors(xp):
    kernel = wb.kernel("""
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        enum class Mode : short { Slow, Fast = 5 };
        __global__ void k(bool b, Mode m, __nv_bfloat16 f, __half2 h, int3 v, double2 d, float* o) {
            o[0] = b; o[1] = (int)m; o[2] = __bfloat162float(f); o[3] = __half2float(h.y);
            o[4] = v.z; o[5] = d.x;
        }""")
    out = xp.zeros(6, np.float32)
    kernel[1](True, "Fast", 1.01, (1, 2), np.arange(3), {"x": 0.5, "y": 0}, out, block_dim=1)
    assert listed(out) == [1, 5, 1.0078125, 2, 2, 0.5]
    with pytest.raises(errors.ArgumentTypeError, match="'v'.*3 values, but got 2"):
        kernel[1](True, 0, 1, (1, 2), (1, 2), (0, 0), out)


REFUSED = {
    "float64 array": (lambda xp: ("x", xp.zeros(1000)), TypeError, "'x'.*float32.*float64"),
    "strided": (lambda xp: ("y", xp.zeros(2000, "f")[::2]), ValueError, "'y'.*contiguous"),
    "transposed": (lambda xp: ("y", xp.zeros((50, 20), "f").T), ValueError, "'y'.*contiguous"),
    "list": (lambda xp: ("x", [1.0, 2.0]), TypeError, "'x'.*needs an array"),
    "address": (lambda xp: ("x", 4096), TypeError, "'x'.*_from_ctype"),
    "ctypes pointer": (lambda xp: ("x", ctypes.c_void_p(4096)), TypeError, "'x'.*_from_ctype"),
    "too large": (lambda xp: ("n", 2**40), OverflowError, "'n'.*2,147,483,647"),
    "float for int": (lambda xp: ("n", 2.5), TypeError, "'n'.*integer"),
    "text": (lambda xp: ("a", "2"), TypeError, "'a'.*number"),
    "none": (lambda xp: ("a", None), TypeError, "'a'.*None"),
    "array for scalar": (lambda xp: ("a", xp.ones(3, "f")), TypeError, "'a'.*an array of float32"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_every_way_in_refuses_alike_and_changes_nothing(cmd, xp, case):
    make, builtin, message = REFUSED[case]
    name, value = make(xp)
    values = list({**cmd.args, "a": 9.0, name: value}.values())
    with wb.capture() as graph:
        cmd.launch()
    attempts = [lambda: wb.launch(cmd.kernel, 1000, values), lambda: cmd.kernel[4](*values)]
    for target in (cmd, graph.nodes[0]):
        attempts += [
            lambda t=target: t.set_param_by_name(name, value),
            lambda t=target: t.set_param_at_index(list(cmd.args).index(name), value),
            lambda t=target: t.set_params(values),
        ]
    before = bytes(cmd.packet)
    for attempt in attempts:
        with pytest.raises(builtin, match="saxpy.*" + message) as caught:
            attempt()
        assert isinstance(caught.value, wb.WorkbenchError)
    assert bytes(cmd.packet) == bytes(graph.nodes[0].packet) == before
    cmd.launch()
    graph.launch()
    assert factor(cmd) == 4


def test_bad_index_name_or_count(cmd):
    for index in (-1, 4):
        with pytest.raises(errors.ParameterIndexError, match=str(index)):
            cmd.set_param_at_index(index, 1)
        with pytest.raises(IndexError):
            cmd.set_param_at_index_from_ctype(index, 1)
    with pytest.raises(errors.ArgumentTypeError, match="index"):
        cmd.set_param_at_index(0.0, 1)
    with pytest.raises(errors.UnknownNameError, match="Did you mean 'n'"):
        cmd.set_param_by_name("N", 1)
    with pytest.raises(errors.ArgumentTypeError, match="takes 4 arguments.*got 1"):
        cmd.set_params([5.0])
    with pytest.raises(errors.ArgumentValueError, match="no adjoint half"):
        cmd.set_param_by_name("a", 1.0, adjoint=True)
    with pytest.raises(errors.ArgumentTypeError, match="inputs must be a list"):
        wb.launch(cmd.kernel, 4, cmd.args["x"][:4])
    with pytest.raises(TypeError):
        cmd.args["a"] = 1.0
    for attribute in ("device", "kernel", "dim"):
        with pytest.raises(AttributeError):
            setattr(cmd, attribute, None)
    assert cmd.args["a"] == 2.0


def test_packet_has_the_real_bytes(cmd, xp):
    x, y = (a.ctypes.data if xp is np else a.data.ptr for a in (cmd.args["x"], cmd.args["y"]))
    earlier = cmd.packet
    cmd.set_params({"a": 0.5})
    assert bytes(earlier) == struct.pack("<f4xQQi", 2.0, x, y, 1000)
    frame = cmd.packet.to_frame()
    assert list(frame.columns) == ["name", "type", "offset", "size", "value", "half"]
    assert frame.value.tolist() == [0.5, x, y, 1000]


STRUCTS = """
struct Base { short id; };
struct Job : Base {
    double scale; float* out; int pair[2]; unsigned low : 3; int high : 7;
    union { int whole; float part; };
};
__global__ void run(char pad, Job job) {
    job.out[0] = job.id; job.out[1] = job.scale; job.out[2] = job.pair[1];
    job.out[3] = job.low; job.out[4] = job.high; job.out[5] = job.part;
}
struct Plain { char tag; double scale; float* out; };
__global__ void plain(Plain p) { p.out[0] = p.tag * p.scale; }
"""


def test_struct_from_a_dict(xp):
    out = xp.zeros(6, np.float32)
    job = {"id": -2, "scale": 0.5, "out": out, "pair": (1, 9), "low": 5, "high": -20, "part": 1.5}
    cmd = wb.launch(wb.kernel(STRUCTS, "run"), 1, [0, job], block_dim=1, record_cmd=True)
    cmd.launch()
    assert listed(out) == [-2, 0.5, 9, 5, -20, 1.5]
    shown = cmd.packet.to_frame().value[1]
    assert (shown["pair"], shown["low"], shown["high"]) == ((1, 9), 5, -20)
    for change, message in [
        ({"low": 8}, "'job.low'.*0 to 7"),
        ({"scael": 1}, "Did you mean 'scale'"),
        ({"whole": 1}, "share their bytes"),
        ({"out": out.astype("f8")}, "'job.out'.*float64"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            cmd.set_param_by_name("job", job | change)
    del job["id"]
    with pytest.raises(errors.ArgumentTypeError, match="lacks.*'id'"):
        cmd.set_param_by_name("job", job)


def test_struct_from_a_record_or_ctypes(xp):
    class Plain(ctypes.Structure):
        _fields_ = (("tag", ctypes.c_byte), ("scale", ctypes.c_double), ("out", ctypes.c_void_p))

    out = xp.zeros(1, np.float32)
    first = {"tag": 1, "scale": 1.0, "out": out}
    cmd = wb.launch(wb.kernel(STRUCTS, "plain"), 1, [first], block_dim=1, record_cmd=True)
    address = cmd.packet.to_frame().value[0]["out"]
    record = np.array([(2, 1.5, address)], [("tag", "i1"), ("scale", "f8"), ("out", "u8")])[0]
    for setter, value, result in [
        (cmd.set_param_at_index, record, 3),
        (cmd.set_param_at_index, Plain(3, 2.0, address), 6),
        (cmd.set_param_at_index_from_ctype, Plain(4, 2.0, address), 8),
    ]:
        setter(0, value)
        cmd.launch()
        assert listed(out) == [result]


def test_a_record_may_point_into_a_later_argument(device, xp):
    kernel = wb.kernel("""
        struct From { const float* place; };
        __global__ void fetch(From from, float* a) { a[0] = *from.place; }
    """)

    def arguments():
        a = xp.arange(8, dtype=np.float32)
        address = (a.ctypes.data if device.emulated else a.data.ptr) + 12
        return [np.array([(address,)], [("place", "u8")])[0], a]

    cmd = wb.launch(kernel, 1, arguments(), block_dim=1, record_cmd=True)
    for _ in range(2):
        cmd.launch()
        assert (listed(cmd.args["a"])[0], wb.check(cmd).findings) == (3, ())
        cmd.set_params(arguments())


def test_arrays_of_vectors_and_records(xp):
    kernel = wb.kernel("""
        struct Node { int key; float weight; };
        __global__ void k(const float4* v, const Node* nodes, void* out) {
            *(float*)out = v[1].w + nodes[1].weight;
        }""")
    nodes = np.array([(0, 0), (1, 0.5)], [("key", "i4"), ("weight", "f4")])
    v, out = xp.arange(12, dtype=np.float32), xp.zeros(1, np.float32)
    kernel[1](v, xp.asarray(nodes), out, block_dim=1)
    assert listed(out) == [7.5]
    with pytest.raises(errors.ArgumentValueError, match="'v'.*aligned to 16"):
        kernel[1](v[1:9], None, out)
    with pytest.raises(errors.ArgumentValueError, match="'v'.*whole 16-byte"):
        kernel[1](v[:7], None, out)
    with pytest.raises(errors.ArgumentTypeError, match="'nodes'.*int key at 0"):
        kernel[1](v, xp.asarray(nodes.view([("weight", "f4"), ("key", "i4")])), out)


def test_raw_setters(cmd, xp):
    x, y = cmd.packet.to_frame().value[1:3]
    cmd.set_param_at_index_from_ctype(0, ctypes.c_uint32(0x40400000))
    cmd.launch()
    assert factor(cmd) == 3
    cmd.set_params_from_ctypes([1.0, ctypes.c_void_p(x), y, ctypes.c_int(1000)])
    cmd.launch()
    assert factor(cmd) == 4
    with pytest.raises(errors.ArgumentTypeError, match="'a'.*4 bytes.*has 8"):
        cmd.set_param_by_name_from_ctype("a", ctypes.c_double(1))
    with pytest.raises(errors.RangeError):
        cmd.set_params_from_ctypes([7.0, x, y, 2**40])
    assert cmd.args["a"] == 1.0


def test_a_raw_pointer_keeps_its_array_alive(cmd, xp):
    other = xp.ones(1001, np.float32)
    donor = wb.launch(cmd.kernel, 1, [1.0, other, other, 1], record_cmd=True)
    cmd.set_param_by_name_from_ctype("x", donor.packet.to_frame().value[1] + 4)
    alive = weakref.ref(other)
    del other, donor
    gc.collect()
    assert alive() is not None
    cmd.launch()
    assert set(listed(cmd.args["y"])) == {2}


def test_an_unknown_raw_pointer_runs_only_on_a_gpu(cmd, device, xp):
    stranger = xp.ones(1000, np.float32)
    if device.emulated:
        with pytest.raises(errors.ArgumentValueError, match="'x'.*raw address"):
            cmd.set_param_by_name_from_ctype("x", stranger.ctypes.data)
        return
    cmd.set_param_by_name_from_ctype("x", stranger.data.ptr)
    cmd.launch()
    assert set(listed(cmd.args["y"])) == {2}
    for tool in (wb.measure, lambda c: wb.tune(c, [wb.Config()])):
        with pytest.raises(errors.ArgumentValueError, match="'x'.*raw address"):
            tool(cmd)


def test_any_dlpack_array_is_used_in_place(cmd, xp):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    y = xp.zeros(1000, np.float32)
    cmd.set_param_by_name("y", Foreign(y))
    cmd.launch()
    assert listed(y)[3] == listed(cmd.args["y"])[3] == 6


def test_a_launch_lets_go_of_a_replaced_array_at_once(cmd, xp):
    old = weakref.ref(cmd.args["y"])
    gc.disable()
    try:
        cmd.launch()
        cmd.set_param_by_name("y", xp.zeros(1000, np.float32))
        assert old() is None
    finally:
        gc.enable()
