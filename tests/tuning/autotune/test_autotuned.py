"""wb.autotune. Most tests tune in this process, which is quicker to start."""

import gc
import random
import types
import weakref
from unittest import mock

import numpy as np
import pytest
from sources import SAXPY, listed

import workbench as wb
from workbench import errors
from workbench.tuning.autotune import tuning_key

pytestmark = pytest.mark.usefixtures("sweeps")

WARPS = wb.Space(num_warps=[1, 2, 4])
N = 300


def grid(meta):
    return -(-meta["n"] // (32 * meta["num_warps"]))


@pytest.fixture
def x(xp):
    return xp.ones(N, np.float32)


@pytest.fixture
def y(xp):
    return xp.zeros(N, np.float32)


def tuned(kernel, configs=WARPS, key=("n",), **options):
    return wb.autotune(configs, key, **{"isolate": False, **options})(kernel)


def test_the_first_call_acts_once_and_each_key_is_tuned_once(saxpy, device, x, y, sweeps):
    fast = wb.autotune(WARPS, key=["n"])(saxpy)
    assert fast.best_config is None
    fast[grid](2.0, x, y, N)
    assert listed(y) == [2] * N
    fast[grid](1.0, x, y, N)
    fast[grid](a=1.0, x=x, y=y, n=N)
    wb.launch(fast, N, [1.0, x, y, N], config=None)
    assert listed(y) == [5] * N
    fast[grid](1.0, x, y, 100)
    assert listed(y) == [6] * 100 + [5] * 200
    assert list(fast.sweeps) == [(n, "float32", "float32", device.name) for n in (N, 100)]
    assert sweeps.call_count == 2
    latest = list(fast.sweeps.values())[-1]
    assert (latest.to_frame().num_warps.tolist(), latest.best.config) == (
        [1, 2, 4],
        fast.best_config,
    )
    assert repr(fast) == "<Autotuned saxpy: 3 configs, tuned for 2 keys>"


def test_recording_tunes_but_does_not_launch(saxpy, x, y):
    fast = tuned(saxpy)
    for _ in range(2):
        cmd = fast[grid](2.0, x, y, N, record_cmd=True)
    assert (cmd.config, listed(y)) == (fast.best_config, [0] * N)
    with wb.record() as log:
        fast[grid](2.0, x, y, 100)
        fast[grid](2.0, x, y, 100)
    assert len(log) == 2


def test_a_new_key_cannot_be_tuned_in_a_capture(saxpy, x, y):
    fast = tuned(saxpy)
    with pytest.raises(errors.CaptureError, match="Call it once before"), wb.capture():
        fast[grid](1.0, x, y, N)
    fast[grid](1.0, x, y, N)
    with wb.capture() as graph:
        fast[grid](10.0, x, y, N)
    assert listed(y) == [1] * N
    graph.launch()
    assert (listed(y), graph.nodes[0].config) == ([11] * N, fast.best_config)


def test_winners_come_from_disk_unless_something_that_matters_changed(device, xp, x, sweeps):
    source = (
        "__global__ void k(void* y, int n) { if (threadIdx.x < n) ((char*)y)[threadIdx.x] = 1; }"
    )

    def misses(kernel=None, array=x, shape=1, **options):
        before = sweeps.call_count
        tuned(kernel or wb.kernel(source), **options)[shape](array, 8)
        return sweeps.call_count > before

    assert misses()
    assert not misses()
    assert not misses(array=x.copy())
    assert misses(array=x.astype(np.int32))
    assert misses(wb.kernel(source + " "))
    assert misses(wb.kernel(source, options=["-DUNUSED"]))
    assert misses(configs=wb.Space(num_warps=[1, 2]))
    assert misses(shape=lambda meta: 1)
    assert not misses(shape=lambda meta: 1)
    assert misses(shape=lambda meta: 2)
    assert misses(shape=2)
    assert misses(rtol=0.5)
    assert misses(cache=False)
    with mock.patch.object(device, "description", "another model"):
        assert misses()


def test_a_winner_on_disk_is_only_for_the_data_that_its_reference_used(xp, x, sweeps):
    source = "__global__ void k(const float* x, float* y) { y[threadIdx.x] = F * x[threadIdx.x]; }"
    settings = types.SimpleNamespace(factors=[xp.full(32, 2, "f4")])

    def winner():
        kernel = wb.kernel(source, reference=lambda meta: {"y": settings.factors[0] * meta["x"]})
        fast = tuned(kernel, wb.Space(F=[2, 3]), key=[])
        with pytest.warns(wb.WorkbenchWarning, match="1 of 2 configs do not agree"):
            fast[1](x[:32], xp.zeros(32, "f4"), block_dim=32)
        return fast.best_config.kwargs["F"], sweeps.call_count

    assert (winner(), winner()) == ((2, 1), (2, 1))
    settings.factors[0] += 1
    assert winner() == (3, 2)


def test_a_winner_is_only_for_the_values_that_the_variables_had(xp, sweeps):
    source = """__device__ int used = 1;
    __constant__ int step;
    __global__ void grow() { used = 32; }
    __global__ void k(int* y) { if (threadIdx.x < min(used, MOST)) y[threadIdx.x] += 1 + step; }"""

    def made():
        kernel = wb.kernel(source, "k", defines={"MOST": 32})
        return tuned(kernel, wb.Space(MOST=[32, 1]), key=[], scratch=["step"])

    fast, y = made(), xp.zeros(32, np.int32)
    for step in range(3):
        fast.variables["step"] = step
        fast[1](y, block_dim=32)
        fast[1](y, block_dim=32)
    assert (listed(y)[:2], sweeps.call_count) == ([12, 0], 1)
    fast.variables["used"] = 2
    with pytest.raises(errors.VerificationError):
        fast[1](y, block_dim=32)

    fast = made()
    fast[1](y, block_dim=32)
    assert sweeps.call_count == 2
    wb.kernel(source, "grow", defines={"MOST": 32})[1](block_dim=1)
    with pytest.raises(errors.VerificationError):
        tuned(fast.kernel, wb.Space(MOST=[32, 1]), key=[], scratch=["step"])[1](y, block_dim=32)


def test_a_variable_is_hashed_only_when_it_has_changed(xp):
    source = "__constant__ int step; __global__ void k(int* y) { y[threadIdx.x] = step; }"
    fast, y = tuned(wb.kernel(source), wb.Space(num_warps=1), key=[]), xp.zeros(32, np.int32)
    fast.variables["step"] = 1
    fast[1](y)
    fast[1](y, record_cmd=True)
    with mock.patch.object(tuning_key, "hashlib") as hashlib:
        fast[1](y, record_cmd=True)
    hashlib.sha256.assert_not_called()
    fast.variables["step"] = 2
    fast[1](y)
    assert (listed(y), len(fast.sweeps)) == ([2] * 32, 2)


def test_hooks_act_the_same_cold_warm_and_from_disk(saxpy, x, y, sweeps):
    def clear(meta):
        wb.fill(meta["y"], 10)

    def double(meta):
        meta["y"][:] *= 2

    for _ in range(2):
        fast = tuned(
            saxpy, wb.Space(num_warps=[1, 2], pre_hook=double), pre_hook=clear, isolate=True
        )
        for _ in range(3):
            fast[grid](1.0, x, y, N)
            assert listed(y) == [21] * N
    assert sweeps.call_count == 1


def test_reset_to_zero_is_for_the_trials_alone(saxpy, x, y):
    seen, y = set(), y + 5
    fast = tuned(saxpy, reset_to_zero=["y"], pre_hook=lambda meta: seen.add(float(meta["y"][0])))
    fast[grid](1.0, x, y, N, record_cmd=True)
    assert 0 in seen
    assert 5 not in seen
    fast[grid](1.0, x, y, N)
    assert listed(y) == [6] * N


def test_a_zeroed_output_may_be_stored_to_or_added_to(device, xp):
    source = """__global__ void k(float* total) {
        if (SPLIT == 1) *total = 8; else atomicAdd(total, 8 / SPLIT);
    }"""
    fast = tuned(wb.kernel(source), wb.Space(SPLIT=[1, 2, 4]), key=[], reset_to_zero=["total"])
    fast[lambda meta: meta["SPLIT"]](xp.ones(1, np.float32), block_dim=1)
    (sweep,) = fast.sweeps.values()
    assert [trial.status for trial in sweep.trials] == ["ok"] * 3


def test_configs_are_pruned_as_triton_prunes_them(saxpy, x, y):
    rules = {
        "early_config_prune": lambda configs, args: [c for c in configs if c.num_warps < args["a"]],
        "perf_model": lambda num_warps, n, **rest: n / num_warps,
        "top_k": 2,
    }
    fast = tuned(saxpy, wb.Space(num_warps=[1, 2, 4, 8, 16]), prune_configs_by=rules)
    fast[grid](10.0, x, y, N)
    (sweep,) = fast.sweeps.values()
    assert [trial.config.num_warps for trial in sweep.trials] == [8, 4]


def test_source_that_needs_its_macros_and_a_first_config_that_fails(device, xp):
    source = """__global__ void k(int* y) {
        static_assert(KIND != 0, "never builds");
        assert(KIND != 1);
        y[threadIdx.x] = KIND == 3 ? 0 : 7;
    }"""
    # A failed assert would end this process's use of a GPU.
    kernel = wb.kernel(source, reference=lambda meta: {"y": [7] * 32})
    fast = tuned(kernel, wb.Space(KIND=range(4)), key=[], isolate=True)
    y = xp.zeros(32, np.int32)
    with pytest.warns(wb.WorkbenchWarning, match="1 of 4 configs do not agree"):
        fast[1](y, block_dim=32)
    (sweep,) = fast.sweeps.values()
    assert [t.status for t in sweep.trials] == ["compile_error", "crashed", "ok", "wrong"]
    assert listed(y) == [7] * 32


def test_a_macro_of_the_call_and_an_arrays_shape_can_be_keys(device, xp):
    source = "__global__ void k(int* y) { if (!threadIdx.x) *y += STEP; }"
    fast, y = tuned(wb.kernel(source), key=["STEP", "y"]), xp.zeros(4, np.int32)
    for step, array in [(1, y), (1, y), (10, y), (10, y[:2]), (1, y), (10, y[:2])]:
        fast[1](array, STEP=step)
    assert listed(y)[0] == 33
    assert [key[:2] for key in fast.sweeps] == [(1, (4,)), (10, (4,)), (10, (2,))]


def test_repeated_calls_follow_their_arguments_and_sizes(saxpy, xp, x):
    fast = tuned(saxpy, wb.Space(num_warps=1), key=[])
    outputs = [xp.zeros(N, np.float32) for _ in range(6)]
    for a, y in enumerate(outputs):
        fast[1 + a % 2](float(a), x, y, N - a)
    assert [sum(listed(y)) for y in outputs] == [a * 32 * (1 + a % 2) for a in range(6)]


def test_a_repeated_call_is_checked_like_the_first(saxpy, xp, x, y):
    fast = tuned(saxpy, key=[], pre_hook=lambda meta: wb.fill(meta["x"], meta["a"]))
    for _ in range(2):
        fast[10](1.0, x, y, N)
    for arguments, message in [
        ((2.0, x.astype(np.float64), y, N), "float64"),
        ((2.0, x, xp.zeros(2 * N, np.float32)[::2], N), "contiguous"),
        ((2.0, x, y, 2**40), "'n'"),
        ((1e60, x, y, N), "'a'"),
        ((2.0, x, y, 1.5), "'n'"),
        ((2.0, x, y), "lacks argument 'n'"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=message):
            fast[10](*arguments)
    with pytest.raises(wb.WorkbenchError, match="grid"):
        fast[-1](2.0, x, y, N)
    assert (listed(x), listed(y)) == ([1] * N, [2] * N)


@pytest.mark.cpu
def test_the_fast_path_sends_what_the_slow_one_would(monkeypatch):
    """Only a GPU takes the fast path, so here the CPU device just notes what it is sent."""
    device, sent = wb.set_device("cpu"), []
    source = (
        "__global__ void k(char c, double d, int* y, short s, bool b, long long n) { blockIdx.y; }"
    )
    fast, arrays = tuned(wb.kernel(source), key=["b"]), [np.zeros(4, np.int32) for _ in range(3)]
    for flag in (False, True):
        fast[1](0, 0.0, arrays[0], 0, flag, 0, record_cmd=True)

    def bind(call, stream):
        return lambda packet: sent.append((bytes(packet), call.bounds, call.shared_mem))

    monkeypatch.setattr(device.memory, "address_reader", lambda *_: lambda array: array.ctypes.data)
    monkeypatch.setattr(device.executor, "bind", bind)
    rng = random.Random(0)
    with mock.patch.object(fast.launch_cache, "learn", wraps=fast.launch_cache.learn) as learn:
        for _ in range(300):
            c, s, n = (rng.randrange(-(1 << bits), 1 << bits) for bits in (7, 15, 63))
            first = (c, rng.random(), rng.choice(arrays), s)
            rest = {"n": n, "b": rng.random() < 0.5, "shared_mem": rng.choice([0, 8])}
            shape = rng.choice([2, (1, 2), lambda meta: meta["num_warps"]])
            fast[shape](*first, **rest)
            cmd = fast[shape](*first, **rest, record_cmd=True)
            assert sent.pop() == (bytes(cmd.packet), cmd.bounds, cmd.shared_mem)
    assert learn.call_count <= 12


def test_no_array_is_kept_alive(saxpy, xp, x, sweeps):
    fast, y = tuned(saxpy, isolate=True), xp.zeros(N, np.float32)
    for _ in range(2):
        fast[grid](1.0, x, y, N)
    alive = weakref.ref(y)
    del y
    sweeps.reset_mock()
    gc.collect()
    assert alive() is None


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_pytorch_tensors_and_streams_on_repeated_calls(saxpy, xp):
    torch = pytest.importorskip("torch")
    fast, x, y = tuned(saxpy), torch.ones(N, device="cuda"), torch.zeros(N, device="cuda")
    for _ in range(3):
        fast[grid](1.0, x, y, N)
    assert y.tolist() == [3] * N
    for bad in (x.cpu(), x.double(), torch.ones(2 * N, device="cuda")[::2]):
        with pytest.raises(wb.WorkbenchError, match="'x'"):
            fast[grid](1.0, bad, y, N)
    with xp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        fast[grid](1.0, x, y, N)
        graph = stream.end_capture()
    assert y.tolist() == [3] * N
    graph.launch(stream)
    stream.synchronize()
    assert y.tolist() == [4] * N


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": ["m"]}, "key names 'm'"),
        ({"key": [0]}, "list of argument names"),
        ({"reset_to_zero": ["z"]}, "reset_to_zero names 'z'"),
        ({"restore_value": ["n"]}, "restore_value names 'n'"),
        ({"prune_configs_by": {"topk": 1}}, "Did you mean 'top_k'"),
        ({"prune_configs_by": {"top_k": 1}}, "needs a perf_model"),
        ({"prune_configs_by": {"perf_model": len, "top_k": 1.5}}, "top_k must be"),
        ({"prune_configs_by": {"early_config_prune": lambda *_: []}}, "kept no config"),
        ({"configs": []}, "empty"),
        ({"configs": wb.Space(A=range(9999), B=range(999)), "budget": 9}, "search with wb.tune"),
        ({"configs": wb.Space(num_warps=[1], num_wraps=[1, 2])}, "'num_wraps'"),
        ({"configs": wb.Space(num_warps=[64, 128])}, "limit of 1,024"),
    ],
)
@pytest.mark.filterwarnings("ignore::workbench.errors.NoEffectWarning")
def test_mistakes_are_named_and_nothing_runs(saxpy, x, y, options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        tuned(saxpy, **options)[grid](1.0, x, y, N)
    assert listed(y) == [0] * N


def test_a_call_cannot_set_what_is_tuned(saxpy, x, y):
    with pytest.raises(errors.ArgumentValueError, match="tunes 'num_warps' itself"):
        tuned(saxpy)[grid](1.0, x, y, N, num_warps=2)
    with pytest.raises(errors.ArgumentTypeError, match="wraps a kernel"):
        tuned(SAXPY)


def test_autotunes_cache_is_not_the_l2_cache():
    with pytest.raises(errors.ArgumentTypeError, match=r"True or False.*wb.tune\(cache"):
        wb.autotune(WARPS, ["n"], cache="cold")
