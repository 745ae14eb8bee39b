import ctypes

import numpy as np
import pytest
from sources import ADJOINT, factor, listed

import workbench as wb

STRUCTS = """
enum Mode { ADD, SUBTRACT };
union Word { int whole; float real; };
struct Inner { short step; float2 scale; };
struct Job { char tag; Inner inner; Mode mode; unsigned low : 3, high : 5; Word word; float* out; };
__global__ void job(Job j) {
    float values[] = {(float)j.tag, (float)j.inner.step, j.inner.scale.y, (float)j.mode,
                      (float)j.low, (float)j.high, j.word.real};
    for (int i = 0; i < 7; ++i) j.out[i] = values[i];
}
"""


@pytest.fixture
def job(xp):
    inner, out = {"step": 2, "scale": (3, 4)}, xp.zeros(7, np.float32)
    value = {"tag": 1, "inner": inner, "mode": "ADD", "low": 5, "high": 6}
    value |= {"word": {"whole": 0}, "out": out}
    return wb.launch(wb.kernel(STRUCTS), grid=1, inputs=[value], block_dim=1, record_cmd=True)


def test_an_edit_reaches_the_next_replay(use, cmd):
    user = use(cmd)
    user.press("Replay")
    user.type("a", "0.5f")
    user.press("Replay")
    assert (factor(cmd), cmd.args["a"]) == (2.5, 0.5)
    assert user.rows("packet")[2][4].endswith("[0, 2.5, 5, 7.5, …]")


def test_a_refresh_catches_up_with_code(use, cmd):
    user = use(cmd)
    cmd.set_param_by_name("a", 0.1)
    cmd.launch()
    cmd.device.synchronize()
    user.refresh()
    assert user.control("a")["value"] == "0.1"
    assert "[0, 0.1, 0.2, 0.3, …]" in user.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("n", "2.5", "needs an integer"),
        ("n", "1,5", "not a number"),
        ("n", "2^31", "holds -2,147,483,648 to"),
        ("n", "nan", "needs an integer"),
        ("a", "1e39", "cannot hold"),
        ("a", "1e999", "cannot hold"),
        ("a", "", "not a number"),
    ],
)
def test_a_refused_edit_is_explained_and_changes_nothing(use, cmd, name, text, message):
    user, before = use(cmd), bytes(cmd.packet)
    user.type(name, text)
    assert message in user.errors
    assert (user.control(name)["value"], user.control(name)["aria-invalid"]) == (text, "true")
    assert bytes(cmd.packet) == before
    user.type(name, "1e2")
    assert (user.errors, cmd.args[name]) == ("", 100)


def test_a_64_bit_field_is_exact(use, xp):
    out = xp.zeros(1, np.uint64)
    kernel = wb.kernel("__global__ void k(size_t v, size_t* out) { *out = v; }")
    user = use(wb.launch(kernel, 1, [0, out], record_cmd=True))
    user.type("v", "18446744073709551615")
    user.press("Replay")
    assert listed(out) == [2**64 - 1]
    assert user.panel.tables["packet"]["value"][0] == 2**64 - 1


def test_a_count_that_outgrows_its_arrays_is_allowed_with_a_warning(use, cmd):
    user = use(cmd)
    user.type("n", "2000")
    assert (cmd.args["n"], "past the end" in user.text) == (2000, True)


def test_structs_open_and_their_members_are_edited(use, job):
    user, out = use(job), job.args["j"]["out"]
    for name in ("j", "j.inner", "j.inner.scale", "j.word"):
        user.press(f"Open {name}")
    edits = {"j.inner.step": "-7", "j.inner.scale.y": "2.5", "j.mode": "SUBTRACT", "j.high": "31"}
    for name, text in (edits | {"j.word.real": "1.5"}).items():
        user.type(name, text)
    user.press("Replay")
    assert listed(out) == [1, -7, 2.5, 1, 5, 31, 1.5]
    assert job.args["j"]["out"] is out
    assert job.args["j"]["inner"]["scale"] == (3, 2.5)
    # What `args` shows gives the same bytes again.
    before = bytes(job.packet)
    job.set_params(dict(job.args))
    assert bytes(job.packet) == before
    user.type("j.low", "8")
    assert "holds 0 to 7" in user.errors


def test_a_struct_that_was_set_raw_can_be_edited(use, job):
    out = job.args["j"]["out"]
    job.set_param_by_name_from_ctype("j", (ctypes.c_char * len(job.packet))(*bytes(job.packet)))
    user = use(job)
    user.press("Open j")
    user.type("j.tag", "9")
    user.press("Replay")
    assert listed(out)[:3] == [9, 2, 4]


def test_the_map_shows_every_byte_once_and_is_linked_to_the_table(use, job):
    user = use(job.packet)
    user.press("Open j")
    tips = [each["aria-label"] for each in user.dom.select("rect[data-link]")]
    assert tips[:3] == [
        "char j.tag: bytes 0 to 0",
        "Padding: bytes 1 to 7",
        "Inner j.inner: bytes 8 to 23",
    ]
    links = {each["data-link"] for each in user.dom.select("rect[data-link]")} - {"padding"}
    assert links <= {each["data-link"] for each in user.dom.select("tr[data-link]")}
    assert not user.dom.select("input")


def test_the_three_halves_are_told_apart(use, xp):
    x = xp.ones(8, np.float32)
    kernel = wb.kernel(ADJOINT, "saxpy", adjoint="saxpy_back")
    back = wb.launch(
        kernel, 8, [1, x, x, 8], adj_inputs=[0, x, x, 0], adjoint=True, record_cmd=True
    )
    user = use(back)
    assert [row[-1] for row in user.rows("packet")] == ["forward"] * 4 + ["adjoint"] * 4
    user.type("adj_a", "3")
    assert back.args["adj_a"] == 3
    flat = wb.kernel("#include <workbench.cuh>\n__global__ void k(wb::bounds<1> b, int v) {}")
    user = use(wb.launch(flat, 8, [1], record_cmd=True))
    user.press("Packet")
    user.press("Open b")
    assert [row[-1] for row in user.rows("packet")] == ["bounds"] * 3 + ["forward"]
    assert [each["aria-label"] for each in user.dom.select("td input")] == ["v"]


def test_a_packet_of_any_size_stays_small(use, device):
    kernel = wb.kernel("struct Big { int v[7000]; }; __global__ void k(Big b) {}")
    big = wb.launch(kernel, 1, [{"v": list(range(7000))}], record_cmd=True)
    user = use(big)
    user.press("Open b")
    user.press("Open b.v")
    user.press("Last page")
    user.type("b.v[6999]", "-1")
    assert big.args["b"]["v"][-2:] == (6998, -1)
    assert len(str(user.dom)) < 150_000
    empty = wb.launch(wb.kernel("__global__ void k() {}"), 1, record_cmd=True)
    assert "no parameters" in use(empty).text


@pytest.mark.parametrize(
    ("ctype", "values", "shown"),
    [
        ("double", np.array([np.nan, -np.inf]), "[nan, -inf]"),
        ("double", np.array([-1.7e308, 1.7e308]), "[-1.7e+308, 1.7e+308]"),
        ("bool", np.array([True]), "[True]"),
        ("float2", np.array([1 + 2j] * 5, np.complex64), "[1+2j, 1+2j, 1+2j, 1+2j, …]"),
        ("int", np.zeros((0, 3), np.int32), "int32[0, 3]"),
        ("char", np.arange(100, dtype=np.int8), "[0, 1, 2, 3, …]"),
    ],
)
def test_previews(use, xp, ctype, values, shown):
    kernel = wb.kernel(f"__global__ void k({ctype}* x) {{}}")
    cmd = wb.launch(kernel, 1, [xp.asarray(values)], record_cmd=True)
    # A preview does not wait for the upload.
    cmd.device.synchronize()
    user = use(cmd)
    assert user.rows("packet")[0][4].endswith(shown)
