"""`wb.check`: what a finding says, and what is no mistake."""

import random

import numpy as np
import pytest
from recorded import cases
from sources import cpu_only, factor, listed, marked

import workbench as wb
from workbench import errors
from workbench.devices.cpu import sanitizer

pytestmark = pytest.mark.cpu
ROWS = "__shared__ int s[16][4]; s[t / 4][t % 4] = t; __syncthreads();"
VOLATILE = "volatile __shared__ int s[64]; s[t] = t;"


def launch_of(xp, body, grid=1, block=64, kind="int", dtype="i4", **options):
    head = "#include <cuda/atomic>\n"
    head += f"__global__ void k({kind}* x, int n) {{ const int t = threadIdx.x;\n"
    x = xp.arange(64, dtype=dtype)
    return wb.kernel(head + body + "\n}")[grid](x, 64, block_dim=block, record_cmd=True, **options)


def test_a_finding_names_the_block_thread_argument_index_and_line(xp):
    cmd = launch_of(xp, "if (blockIdx.x) x[t + 2] = 1;\nint a[2] = {}; x[0] = a[n];", 2)
    (local,) = wb.check(cmd).findings
    assert (local.kind, local.space, local.name, local.index) == ("out_of_bounds", "local", "a", 64)
    report = wb.check(launch_of(xp, "if (blockIdx.x) x[t + 2] = 1;", 2))
    (found,) = report.findings
    assert (found.space, found.name, found.index, found.lines) == ("global", "x", 64, (3,))
    assert (found.places[0].block, found.places[0].thread, found.count) == (
        (1, 0, 0),
        (62, 0, 0),
        2,
    )
    assert "index 64 of argument 'x'" in str(report)
    assert report.to_frame().kind.tolist() == ["out_of_bounds"]


def test_a_race_names_both_threads_and_both_lines(xp):
    body = "if (t == 3 && !blockIdx.x) x[9] = n;\nif (t == 40 && blockIdx.x) x[0] = x[9];"
    cmd = launch_of(xp, body, grid=2)
    (race,) = wb.check(cmd).findings
    assert [(p.block[0], p.thread[0], p.line) for p in race.places] == [(1, 40, 4), (0, 3, 3)]
    assert listed(cmd.args["x"]) == list(range(64))
    for narrowed in ({"races": "shared"}, {"races": "none"}, {"blocks": [1]}):
        report = wb.check(cmd, **narrowed)
        assert (report.findings, len(report.warnings)) == ((), 1)


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("x[0] = 1;", ""),
        ("x[0] = n + 1;", ""),
        ("x[0] = x[1];", "race"),
        ("x[0] = t / 64;", "race"),
        ("((char*)x)[t] = t;", ""),
        ("((char*)x)[t] = t; x[32 + t % 32] += 0 * x[0];", "race"),
        ("if (t < 16) x[t] = __shfl_down_sync(0xffff, t, 8);", "bad_mask"),
        ("if (t < 16) { int v = __shfl_down_sync(0xffff, t, 8); if (t < 8) x[t] = v; }", ""),
        ("if (t > 40) return; x[t] = __shfl_sync(~0u, t, 0);", ""),
        ("if (t % 2) __syncwarp(); else __syncthreads();", "bad_mask"),
        ("for (int i = 0; i < 2; ++i) if (t % 2 == i) __syncthreads();", "divergent_barrier"),
        ("for (int i = 0; i < t; ++i) x[t]++; __syncthreads();", ""),
        ("atomicAdd(x, 1); __syncwarp(); if (t == 0) x[1] = x[0];", "race"),
        ("struct P { char c; int i; }; __shared__ P p[64]; p[t].c = p[t].i = 1; P q = p[t];", ""),
        ("__shared__ int s[64]; s[t] = 1; __syncwarp(); x[t] = s[t ^ 31];", ""),
        ("__shared__ int s[64]; s[t] = 1; __shfl_sync(~0u, t, 0); x[t] = s[t ^ 1];", "race"),
        ("__shared__ float s[300]; ((float4*)&s[t * 4 + 1])[0] = {};", "misaligned"),
        (
            "__shared__ float s[300], r[4]; *(float4*)&s[t * 4 + 2] = *(float4*)r;",
            "misaligned uninitialized",
        ),
        ("__shared__ char s[600]; *(double*)&s[t * 8 + 4] = 1;", "misaligned"),
        ("struct P { float v[4]; }; __shared__ P s[64]; s[t] = P{}; float4 f = {};", ""),
        (
            "__shared__ float s[256]; s[4 * t] = 1; float4 v = ((float4*)s)[t];",
            "uninitialized",
        ),
        ("__shared__ int s[9][8]; s[t / 8][t % 8 + 1] = 1;", "out_of_bounds"),
        (f"{ROWS} x[t] = s[t % 4][4];", "out_of_bounds"),
        (f"{ROWS} x[t] = s[2][4];", "out_of_bounds"),
        (f"{ROWS} x[t] = s[2][t % 5];", "out_of_bounds"),
        (
            f"{ROWS} x[t] = [](int p[][4], int i) {{ return p[i % 4][i % 5]; }}(s, t);",
            "out_of_bounds",
        ),
        (f"{ROWS} x[t] = s[0][t] + (&s[1][0])[t / 2] + *(s[1] + 9) + (&s[t / 4][4])[-1];", ""),
        (
            f"{ROWS} int (*p)[4] = s; x[t] = p[0][t] + (*p)[t] + ((int(*)[8])s[t % 2])[t % 7][7];",
            "",
        ),
        ("__shared__ int s[9][4][2]; s[t / 8][t / 2 % 4 + 1][t % 2] = 1;", "out_of_bounds"),
        ("__shared__ int s[8][4][2]; s[0][0][t] = 1;", ""),
        ("__shared__ int2 s[9][8]; s[t / 8][t % 8 + 1].y = 1;", "out_of_bounds"),
        ("int r[8][4] = {}; x[t] = r[t % 4][t % 5];", "out_of_bounds"),
        ("int r[8][4] = {}, *p = r[0]; x[t] = r[t % 4][t % 5];", "out_of_bounds"),
        ("int r[2][3] = {{t, 1}, {n}}; x[t] = r[0][t % 6] + r[t % 2][t % 3];", ""),
        ("float r[8] = {}; *(float4*)&r[n / 64] = *(float4*)x;", "misaligned"),
        ("float r[8] = {}; *(float4*)&r[n / 16] = *(float4*)x;", ""),
        ("char r[16] = {}; x[t] = *(int*)(r + n / 64);", "misaligned"),
        ("struct __attribute__((packed)) P { char c; int i; } p[2] = {}; x[t] = p[t % 2].i;", ""),
        ("int v = 0; atomicAdd(&v, 1);", "fault"),
        ("int v = 0; cuda::atomic_ref<int>(v) += 1;", ""),
        ("x[t] = __shfl_down_sync(~0u, t, 1, 12);", "bad_mask"),
        ("x[t] = __shfl_sync(~0u, t, 1, n);", "bad_mask"),
        ("x[t] = __shfl_xor_sync(~0u, t, 1, n / 4);", ""),
        (f"{VOLATILE} __threadfence_block(); x[t] = s[63 - t];", "race"),
        ("__threadfence(); *(volatile int*)x += 1;", "race"),
        ("\n#define GUARD(c) if (!(c)) return\nGUARD(t < 9); x[t] = __ballot_sync(~0u, 1);", ""),
        ("[&] { if (t > 8) return; x[t] = __ballot_sync(~0u, 1); }();", ""),
        ('if (t > 19) return; printf("%d", __shfl_down_sync(~0u, t, 16));', "bad_mask"),
        ("if (t > 19) return; x[t] = 1 & __shfl_down_sync(~0u, 1, 16);", "bad_mask"),
        ("extern __shared__ int d[]; x[t] = d[t];", "out_of_bounds"),
        ('printf("quiet"); if (t == 5) __trap();', "fault"),
    ],
)
def test_near_misses(xp, body, kinds, capsys):
    assert {each.kind for each in wb.check(launch_of(xp, body)).findings} == set(kinds.split())
    assert not capsys.readouterr().out


@pytest.mark.parametrize(("fence", "races"), [("__threadfence", 0), ("__threadfence_block", 1)])
def test_only_a_fence_for_the_device_reaches_other_blocks(xp, fence, races):
    body = f"x[1 + blockIdx.x] = 7; {fence}(); if (atomicAdd(x, 1)) x[3] = x[1];"
    assert len(wb.check(launch_of(xp, body, grid=2, block=1)).findings) == races


FLAG = "volatile int* flag = x; if (!t && !blockIdx.x) { x[1] = 7; __threadfence();"
LAST = "if (t) return; x[1 + blockIdx.x] = 7; __threadfence();"


@pytest.mark.parametrize(
    ("body", "races"),
    [
        (f"{LAST} if (atomicInc((unsigned*)x, 3) == 2) x[9] = x[1] + x[2], x[0] = 0;", 0),
        (f"{LAST} atomicAdd(x, 1); if (blockIdx.x == 2) x[9] = x[1];", 1),
        (f"{LAST} int old = atomicExch(x, 1); if (blockIdx.x == 2) x[9] = x[1];", 1),
        (f"{LAST} if (atomicAdd(x, 1) == 1) x[0] = 0;", 1),
        (f"{LAST} atomicAdd(x + 8, 1); if (atomicAdd(x, 1) == 2) x[9] = x[8];", 1),
        ("__threadfence(); __syncthreads(); if (!t && atomicAdd(x, 1) == 2) x[0] = 0;", 0),
        ("if (atomicAdd(x, 1) == 3 * 64 - 1) x[0] = 0;", 0),
        ("__shared__ int s[64]; s[t] = t; __threadfence(); atomicAdd(x, t ? s[t - 1] : 0);", 1),
        (
            "__shared__ int s[64]; s[t] = t; __threadfence(); atomicAdd(x, 1);"
            "if (t) atomicAdd(x, s[t - 1]);",
            1,
        ),
        *[
            (
                f"{FLAG} {up}; }} if (t == 1 && blockIdx.x > 1) {{ {wait}; x[2] = x[1]; {down}; }}",
                0,
            )
            for up, wait, down in (
                ("atomicExch(x, 1)", "while (!*flag)", "x[0] = 0"),
                ("atomicExch(x, 1)", "while (!atomicAdd(x, 0))", "x[0] = 0"),
                ("*flag = 1", "while (!*flag)", "*flag = 0"),
            )
        ],
        (
            "int b = blockIdx.x; if (t) return; while (b && ((volatile int*)x)[b - 1] != 99);"
            "atomicExch(x + b, 99);",
            0,
        ),
    ],
)
def test_flags_and_counters(xp, body, races):
    assert [each.kind for each in wb.check(launch_of(xp, body, 3)).findings] == ["race"] * races


def test_threads_may_share_the_address_of_a_grid_constant(xp):
    kernel = wb.kernel("""struct P { int n; };
    __global__ void k(const __grid_constant__ P given, int* x) {
        __shared__ const P* p;
        if (!threadIdx.x) p = &given;
        __syncthreads();
        x[threadIdx.x] = p->n;
    }""")
    cmd = kernel[1]({"n": 1}, xp.zeros(32, "i4"), block_dim=32, record_cmd=True)
    assert not wb.check(cmd).findings


def test_shared_memory_is_uninitialized_again_in_each_block(xp):
    body = "__shared__ int s; if (!blockIdx.x) s = 1; x[blockIdx.x] = s;"
    (found,) = wb.check(launch_of(xp, body, grid=2, block=1)).findings
    assert (found.kind, found.places[0].block) == ("uninitialized", (1, 0, 0))


def test_overlapping_views_race_and_a_table_of_pointers_leads_to_the_copies(xp):
    both = wb.kernel("__global__ void k(const int* a, int* b) { b[threadIdx.x] = a[threadIdx.x]; }")
    x = xp.zeros(64, "i4")
    for start, kinds in ((1, ["race"]), (32, [])):
        report = wb.check(both[1](x[start:], x, block_dim=32, record_cmd=True))
        assert [each.kind for each in report.findings] == kinds
    table = wb.kernel("__global__ void k(int** rows, const int* keep) { rows[0][0] += 1; }")
    rows = xp.asarray([x.ctypes.data if xp is np else x.data.ptr], np.uint64)
    (found,) = wb.check(table[1](rows, x, record_cmd=True)).findings
    assert (found.kind, found.name, bool(x.any())) == ("race", "keep", False)


def test_a_hook_runs_first_and_leaves_no_trace_and_a_loaded_launch_is_checked(xp, tmp_path):
    cmd = launch_of(xp, "if (!t) x[x[0]] = 1;")
    wb.save(cmd, tmp_path / "launch")
    assert not wb.check(wb.load(tmp_path / "launch")).findings
    cmd.set_config(wb.Config(pre_hook=lambda meta: meta["x"].fill(70)))
    assert (wb.check(cmd).findings[0].index, listed(cmd.args["x"])[0]) == (70, 0)


def test_what_cannot_be_checked_is_refused(cmd, monkeypatch):
    with wb.capture() as graph:
        cmd.launch()
    with pytest.raises(errors.ArgumentTypeError, match="one of its nodes"):
        wb.check(graph)
    with wb.record() as log:
        assert not wb.check(graph.nodes[0]).findings
    assert (len(log), factor(cmd)) == (0, 0)
    with pytest.raises(errors.ArgumentValueError, match="races must be"):
        wb.check(cmd, races=True)
    monkeypatch.setattr(sanitizer, "MAX_GRANULES", 100)
    with pytest.raises(errors.ArgumentValueError, match="races='shared'"):
        wb.check(cmd)


@marked(cpu_only)
@pytest.mark.parametrize("case", cases("textbook_cases"), ids=lambda case: case.name)
def test_textbook_kernels_have_no_findings(device, case):
    with wb.record() as log:
        before = []
        log.add = lambda state: before.append(wb.check(wb.Launch(state)))
        case.outputs(device)
    assert before
    assert not [str(report) for report in before if report.findings or report.warnings]


SCRIPTED = """__global__ void k(const int4* script, int steps, int* data) {
    for (int s = 0; s < steps; ++s) {
        int4 step = script[s];
        bool mine = step.y == blockIdx.x * blockDim.x + threadIdx.x;
        if (step.x == 0) __syncthreads();
        if (step.x == 1) __syncwarp();
        if (step.x == 2 && mine) printf("%d", data[step.z]);
        if (step.x == 3 && mine) data[step.z] = step.w;
        if (step.x == 4 && mine) atomicAdd(data + step.z, 1);
    }
}"""


def has_a_race(script):
    """By the definition: two accesses that conflict, with no barrier of both threads between."""
    for later, (b, t, at, _) in enumerate(script):
        for earlier, (a, u, its, _) in enumerate(script[:later]):
            between = {step[0] for step in script[earlier:later]}
            conflict = min(a, b) > 1 and at == its and t != u and (a != b or a == 3)
            if conflict and not any(
                n in between and t // w == u // w for n, w in enumerate((64, 32))
            ):
                return True
    return False


@marked(cpu_only)
def test_races_are_found_exactly_where_the_definition_has_them(device):
    kernel, rng, verdicts = wb.kernel(SCRIPTED), random.Random(6), []
    for _ in range(400):
        threads = rng.sample([0, 1, 2, 40, 41, 64, 100], rng.randint(2, 4))
        weights = [rng.random() for _ in range(5)]
        script = [
            (rng.choices(range(5), weights)[0], rng.choice(threads), rng.randrange(2), step)
            for step in range(rng.randint(2, 10))
        ]
        given = np.array(script, "i4"), len(script), np.zeros(2, "i4")
        report = wb.check(kernel[2](*given, block_dim=64, record_cmd=True))
        verdicts.append(has_a_race(script))
        assert bool(report.findings) == verdicts[-1], script
    assert 100 < sum(verdicts) < 300
