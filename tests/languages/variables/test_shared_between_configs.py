"""A source has one set of variables, whatever the kernel, config or template instance."""

import copy
import gc
import pickle

import numpy as np
import pytest
from sources import SAMPLES, gpu_only, listed, marked

import workbench as wb
from workbench import errors
from workbench.devices.arrays import describe
from workbench.runtime.memory.snapshot import memory_of
from workbench.runtime.work import as_work

TABLE = """
#ifndef K
#define K 1
#endif
#ifndef N
#define N 4
#endif
#ifndef T
#define T float
#endif
__device__ T table[N];
__global__ void add() { atomicAdd(&table[threadIdx.x], (T)K); }
__global__ void use(float* y) { y[threadIdx.x] = K * table[threadIdx.x]; }
__global__ void back(float* y, float* adj_y) { adj_y[threadIdx.x] = table[threadIdx.x]; }
template <int M> __global__ void times() { table[threadIdx.x] *= M; }
"""


@pytest.fixture(autouse=True)
def afresh(device):
    wb.registry.clear()


@pytest.fixture
def add():
    return wb.kernel(TABLE, "add")


@pytest.fixture
def use():
    return wb.kernel(TABLE, "use")


@pytest.fixture
def seen(xp):
    def launch(kernel, n=4, **settings):
        kernel[1](y := xp.zeros(n, "f4"), block_dim=n, **settings)
        return listed(y)

    return launch


def outputs(work):
    work.launch()
    return [listed(n.args["y"]) for n in getattr(work, "nodes", [work]) if "y" in n.args]


def test_every_config_instance_and_adjoint_sees_what_a_sibling_wrote(add, use, seen, xp):
    early = use[1](xp.zeros(4, "f4"), block_dim=4, K=2, record_cmd=True)
    for _ in range(3):
        add[1](block_dim=4, K=2)
    wb.kernel(TABLE, "times<M>")[1](block_dim=2, M=3)
    assert outputs(early) == [[36, 36, 12, 12]]
    assert seen(use) == use.variables["table"].tolist() == [18, 18, 6, 6]
    both, y, grad = wb.kernel(TABLE, "use", adjoint="back"), xp.zeros(4, "f4"), xp.zeros(4, "f4")
    wb.launch(both, grid=1, block_dim=4, inputs=[y], adj_inputs=[grad], adjoint=True)
    assert listed(grad) == [18, 18, 6, 6]


def test_defines_and_a_name_that_another_source_took_do_not_part_them(add, seen):
    add[1](block_dim=4)
    wb.kernel("__global__ void add() {}")
    assert seen(wb.kernel(TABLE, "use", defines={"K": 2}, grid_stride=True)) == [2] * 4
    assert seen(wb.kernel(TABLE, "use")) == [1] * 4
    assert seen(wb.kernel(TABLE + "\n// another source", "use")) == [0] * 4


def test_graphs_mix_configs_also_after_an_edit(add, use, xp):
    y = xp.zeros(4, "f4")
    with wb.capture() as graph:
        add[1](block_dim=4)
        add[1](block_dim=4, K=2, N=8)
        use[1](y, block_dim=4)
    assert outputs(graph) == [[3] * 4]
    graph.nodes[0].set_config(wb.Config({"K": 2, "N": 8}))
    graph.nodes[2].set_config(wb.Config({"K": 2}))
    assert outputs(graph) == [[14] * 4]


def test_configs_on_two_streams_add_to_the_same_memory(device, add):
    commands = [add[1](block_dim=4, K=k, record_cmd=True) for k in (1, 2)]
    streams = [device.create_stream() for _ in commands]
    for _ in range(50):
        for cmd, stream in zip(commands, streams, strict=True):
            cmd.launch(stream)
    assert add.variables["table"].tolist() == [150] * 4


@pytest.mark.parametrize("isolate", [True, False])
def test_a_sweep_starts_from_them_and_leaves_them_alone(add, use, xp, isolate):
    add[1](block_dim=4, K=2)
    cmd = use[1](xp.zeros(4, "f4"), block_dim=4, record_cmd=True)
    right = {"y": np.full(4, 2, "f4")}
    sweep = wb.tune(cmd, wb.Space(N=[4, 8]), expected=right, isolate=isolate, progress=False)
    assert {trial.status for trial in sweep.trials} <= {"ok", "pruned"}
    cmd.set_config(sweep.best.config)
    assert outputs(cmd) == [[2] * 4]
    tuned = wb.autotune(wb.Space(N=[4, 8]), key=[], cache=False, isolate=isolate)(add)
    for _ in range(3):
        tuned[1](block_dim=4)
    assert use.variables["table"].tolist()[:4] == [5] * 4


def test_a_pickled_kernel_starts_from_what_kernels_wrote(add, use, seen):
    add[1](block_dim=4, K=2)
    twin = wb.Kernel.of(pickle.loads(pickle.dumps(use.definition.portable())))
    add[1](block_dim=4)
    assert (seen(twin), seen(use)) == ([2] * 4, [3] * 4)


def test_measuring_starts_from_them_and_leaves_them_alone(add):
    add[1](block_dim=4, T="double")
    wb.measure(cmd := add[1](block_dim=4, record_cmd=True))
    assert cmd.variables["table"].tolist() == [1] * 4


@pytest.mark.cpu
def test_a_check_starts_from_what_another_config_wrote(xp):
    source = """__device__ int at;
        __global__ void move() { at += STEP; }
        __global__ void k(int* x) { static int calls; x[at + calls++] = 1; }"""
    move, k = (wb.kernel(source, name, defines={"STEP": 1}) for name in ("move", "k"))
    cmd = k[1](xp.zeros(4, "i4"), block_dim=1, record_cmd=True)
    move[1](block_dim=1, STEP=3)
    assert not wb.check(cmd).findings
    cmd.launch()
    assert (wb.check(cmd).findings[0].index, cmd.variables["at"]) == (4, 3)


@marked(gpu_only)
@pytest.mark.parametrize("suffix", ["ptx", "cubin"])
def test_an_ir_override_shares_them(device, add, use, seen, tmp_path, suffix):
    code = device.compiler.compile(add.definition._program("add", wb.Config({"K": 5}))[0])
    path = tmp_path / f"add.{suffix}"
    path.write_bytes(code.cubin if suffix == "cubin" else code.ptx.encode())
    add[1](block_dim=4)
    add[1](block_dim=4, ir_override=str(path), maxnreg=32)
    assert seen(use) == [6] * 4
    with pytest.raises(errors.ArgumentValueError, match="without ir_override"):
        wb.check(add[1](block_dim=4, ir_override=str(path), record_cmd=True))


@pytest.mark.parametrize("space", ["__constant__", "__device__"])
def test_an_array_keeps_its_elements_at_any_length(seen, space):
    source = space + " float w[N]; __global__ void f(float* y) { y[threadIdx.x] = w[threadIdx.x]; }"
    kernel = wb.kernel(source, defines={"N": 2})
    kernel.variables["w"] = [1, 2]
    assert seen(kernel, N=4) == [1, 2, 0, 0]
    kernel.variables["w"] = [5, 6, 7, 8]
    assert seen(kernel, 2) == [5, 6]
    kernel.variables["w"] = [9]
    assert seen(kernel, 6, N=6) == [9, 0, 7, 8, 0, 0]


def test_an_array_that_outgrows_its_room_is_carried_over(add, use, seen):
    add[1](block_dim=4)
    add[1](block_dim=2, N=2**19)
    assert seen(use) == [2, 2, 1, 1]


def test_another_element_type_gets_the_same_numbers(add, use, seen):
    precise = add[1](block_dim=1, T="double", record_cmd=True)
    precise.variables["table"] = [0.1, 0.1, 2, 3]
    add[1](block_dim=1)
    assert precise.variables["table"].tolist() == [np.float32(0.1) + 1, 0.1, 2, 3]
    with pytest.raises(errors.InvalidLaunchError, match=r"'table'.*holds [01]\.1.*int cannot"):
        seen(use, T="int")
    precise.variables["table"] = [4, 5]
    assert seen(use, T="int") == [4, 5, 0, 0]


def test_rows_and_members_are_matched_by_index_and_name(seen):
    source = """struct Cell { char pad[1 + PAD]; float value; };
        __device__ Cell grid[2][2 + PAD];
        __global__ void fill() { grid[threadIdx.x / 2][threadIdx.x % 2].value = threadIdx.x + 1; }
        __global__ void show(float* y) { int t = threadIdx.x; y[t] = grid[t / 2][t % 2].value; }"""
    fill, show = (wb.kernel(source, name, defines={"PAD": 0}) for name in ("fill", "show"))
    fill[1](block_dim=4)
    assert seen(show, PAD=5) == [1, 2, 3, 4]


def test_a_graph_that_writes_one_under_two_types_is_refused(add, use, xp):
    y = xp.zeros(4, "f4")
    with wb.capture() as graph:
        add[1](block_dim=4)
        use[1](y, block_dim=4, T="double")
    with pytest.raises(errors.InvalidLaunchError, match="cannot share the variable 'table'"):
        graph.launch()
    graph.nodes[1].set_config(None)
    assert outputs(graph) == [[1] * 4]


SCALED = """__device__ float scale[2] = {S, S};
    __global__ void show(float* y) { y[threadIdx.x] = scale[threadIdx.x]; }
    __global__ void bump() { scale[0] += 10; }
    __global__ void put(float v) { scale[threadIdx.x] = v; }"""


def scaled():
    return [wb.kernel(SCALED, name, defines={"S": 1}) for name in ("show", "bump", "put")]


def test_each_config_has_its_own_initial_value_until_it_is_written(seen, xp):
    show, bump, _ = scaled()
    arrays = {s: xp.zeros(2, "f4") for s in (1, 2)}
    with wb.capture() as graph:
        for s, y in arrays.items():
            show[1](y, block_dim=2, S=s)
    assert outputs(graph) == [[1, 1], [2, 2]]
    bump[1](block_dim=1, S=2)
    assert outputs(graph) == [[12, 1], [12, 2]]
    show.variables["scale"] = 1
    assert seen(show, 2, S=2) == [1, 1]


def test_a_store_that_cannot_be_told_from_the_initial_value_is_refused(seen):
    show, _, put = scaled()
    put[1](1.0, block_dim=2)
    assert seen(show, 2) == [1, 1]
    with pytest.raises(errors.InvalidLaunchError, match="initial value differs"):
        seen(show, 2, S=2)
    put[1](7.0, block_dim=2)
    assert seen(show, 2, S=2) == [7, 7]


def test_a_static_in_a_function_counts_on_and_each_instance_has_its_own(seen):
    source = """static __device__ int next() { static int calls; return ++calls; }
        template <int M> __global__ void k(float* y) {
            static int mine[1];
            y[0] = next() * K; y[1] = ++mine[0];
        }"""
    kernel = wb.kernel(source, "k<M>", defines={"K": 1, "M": 1})

    def counts(**settings):
        kernel[1](y := wb.get_device().xp.zeros(2, "f4"), block_dim=1, **settings)
        return listed(y)

    assert [counts(), counts(K=2), counts(M=2), counts()] == [[1, 1], [4, 2], [3, 1], [4, 3]]
    assert not kernel.variables


def test_a_static_keeps_the_constant_that_another_config_stored(seen):
    kernel = wb.kernel("__global__ void k(float* y) { static int last; *y = last; last = K; }")
    assert [seen(kernel, 1, K=k) for k in (5, 7, 5)] == [[0], [5], [7]]


BUFFERS = """__device__ T a[N] = {1}, b[N] = {2};
    __device__ T *now = a, *end = a + N, *other = b + 1;
    __global__ void swap() { T* was = now; now = other - 1; other = was + 1; }
    __global__ void show(float* y) { now[0] += K; y[0] = now[0]; y[1] = end - a; }"""


def buffers():
    defines = {"T": "float", "N": 2, "K": 10}
    return [wb.kernel(BUFFERS, name, defines=defines) for name in ("swap", "show")]


def test_pointers_to_variables_hold_in_every_config_and_in_a_copy(xp):
    swap, show = buffers()
    y = xp.zeros(2, "f4")
    with wb.capture() as graph:
        swap[1](block_dim=1)
        show[1](y, block_dim=1, K=20)
    assert outputs(graph) == [[22, 2]]
    show[1](y, block_dim=1, T="double", N=3)
    assert listed(y) == [32, 3]
    wb.Kernel.of(pickle.loads(pickle.dumps(show.definition.portable())))[1](y, block_dim=1)
    assert listed(y) == [42, 2]
    assert show.variables["b"][0] == 32


def test_a_graph_may_mix_lengths_that_change_a_pointers_initial_value(xp):
    show = buffers()[1]
    arrays = {n: xp.zeros(2, "f4") for n in (2, 3)}
    with wb.capture() as graph:
        for n, y in arrays.items():
            show[1](y, block_dim=1, N=n)
    assert outputs(graph) == [[11, 2], [21, 3]]


def test_a_sweep_follows_pointers_to_its_own_copy(xp):
    swap, show = buffers()
    swap[1](block_dim=1)
    cmd = show[1](xp.zeros(2, "f4"), block_dim=1, record_cmd=True)
    right = {"y": np.array([12, 2], "f4")}
    sweep = wb.tune(cmd, wb.Space(K=[10]), expected=right, isolate=False, progress=False)
    assert (sweep.trials[0].status, show.variables["b"][0]) == ("ok", 2)
    assert not memory_of(as_work(cmd), "A tool").reached


def test_a_pointer_to_an_array_keeps_to_that_array_and_is_not_copied(xp, tmp_path):
    source = """__device__ float* kept;
        __global__ void keep(float* x) { kept = x + 1; }
        __global__ void show(float* y, float* x) { *y = *kept; }"""
    x, y = xp.arange(5, 7, dtype="f4"), xp.zeros(2, "f4")
    wb.kernel(source, "keep")[1](x, block_dim=1)
    cmd = wb.kernel(source, "show")[1](y, x, block_dim=1, record_cmd=True)
    assert outputs(cmd) == [[6, 0]]
    with pytest.raises(errors.ArgumentValueError, match="what the variable 'kept' points to"):
        wb.save(cmd, tmp_path / "launch")


@marked(gpu_only)
def test_siblings_pass_on_a_functions_address_but_configs_are_refused(seen):
    source = """__device__ float twice(float x) { return K * x; }
        __device__ float same(float x) { return x; }
        __device__ float (*chosen)(float) = same;
        __global__ void choose() { chosen = twice; }
        __global__ void apply(float* y) { *y = chosen(3); }"""
    choose, apply = (wb.kernel(source, name, defines={"K": 2}) for name in ("choose", "apply"))
    assert seen(apply, 1, K=5) == [3]
    choose[1](block_dim=1)
    assert seen(apply, 1) == [6]
    with pytest.raises(errors.InvalidLaunchError, match="function in another config"):
        seen(apply, 1, K=5)


def test_values_outlive_the_code_that_wrote_them(use, seen):
    add = wb.kernel(TABLE, "add")
    cmd = copy.copy(add[1](block_dim=4, T="double", record_cmd=True))
    cmd.launch()
    del wb.registry["add"], add, cmd
    gc.collect()
    assert seen(use) == [1] * 4


def test_a_saved_graph_of_several_configs_computes_what_it_did(add, use, xp, tmp_path):
    add[1](block_dim=8, K=2, N=8)
    y = xp.zeros(8, "f4")
    with wb.capture() as graph:
        add[1](block_dim=4)
        use[1](y, block_dim=8, K=2, N=8)
    wb.save(graph, tmp_path / "first")
    wb.save(wb.load(tmp_path / "first"), tmp_path / "second")
    assert outputs(wb.load(tmp_path / "second")) == outputs(graph) == [[6] * 4 + [4] * 4]


def test_a_saved_graph_keeps_each_configs_initial_value_where_nothing_was_written(xp, tmp_path):
    show, bump, _ = scaled()
    bump[1](block_dim=1)
    arrays = {s: xp.zeros(2, "f4") for s in (1, 2)}
    with wb.capture() as graph:
        for s, y in arrays.items():
            show[1](y, block_dim=2, S=s)
    wb.save(graph, tmp_path / "graph")
    assert outputs(wb.load(tmp_path / "graph")) == outputs(graph) == [[11, 1], [11, 2]]


def test_a_saved_launch_keeps_pointers_and_types(xp, tmp_path):
    swap, show = buffers()
    swap[1](block_dim=1)
    cmd = show[1](xp.zeros(2, "f4"), block_dim=1, T="double", N=3, record_cmd=True)
    cmd.launch()
    wb.save(cmd, tmp_path / "launch")
    loaded = wb.load(tmp_path / "launch")
    assert outputs(loaded) == outputs(cmd) == [[22, 3]]
    loaded.set_config(None)
    assert outputs(loaded) == [[32, 2]]


def test_the_sample_of_version_3_has_them_too():
    assert outputs(wb.load(SAMPLES / "graph-v3-variables.wbl")) == [[22, 2], [42, 3]]


def test_an_address_that_one_holds_as_an_integer_is_not_saved(xp, tmp_path):
    source = "__device__ size_t home; __global__ void k(float* y) { *y = *(float*)home; }"
    cmd = wb.kernel(source)[1](y := xp.ones(1, "f4"), block_dim=1, record_cmd=True)
    cmd.variables["home"] = describe(y, "y").address
    with pytest.raises(errors.ArgumentValueError, match="Variable 'home'"):
        wb.save(cmd, tmp_path / "launch")
