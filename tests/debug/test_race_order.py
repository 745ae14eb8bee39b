"""A verdict of `wb.check` does not depend on which thread the CPU device happens to run first."""

from types import SimpleNamespace

import numpy as np
import pytest
from sources import SHAPE

import workbench as wb
from workbench.debug.cpu_copy import code_left_out

pytestmark = pytest.mark.cpu
HEAD = """#include <cuda/atomic>
__global__ void k(int* x, int* out, const int* given, int who) {
    const int t = threadIdx.x, b = blockIdx.x;
    __shared__ int n, s[96];
    volatile int* live = &n;
    if (!t) n = 0;
    __syncthreads();
"""
LOCKED = (
    "while (atomicCAS({0}, 0, 1)); __threadfence(); x[0]++; __threadfence(); atomicExch({0}, 0);"
)
PUBLISH = "if (t) return; x[1 + b] = 7; __threadfence(); int ticket = atomicAdd(x, 1);"
MAXIMUM = "int old = n, was; do old = atomicCAS(&n, was = old, max(was, t)); while (old != was);"


def checker(body, grid=1, block=96):
    kernel = wb.kernel(HEAD + body + "\n}")

    def check(who=0):
        arrays = (np.zeros(512, "i4") for _ in range(3))
        return wb.check(kernel[grid](*arrays, who, block_dim=block, device="cpu", record_cmd=True))

    return check


def kinds(report):
    return {each.kind for each in report.findings}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("s[atomicAdd(&n, 1)] = t;", "*out = n;"),
        ("s[atomicAdd(&n, 1)] = t;", "n = 0;"),
        ("if (t == who) for (int i = 0; i < 9; ++i) x[i] = *(volatile int*)given;"
         "int i = atomicAdd(&n, 1); if (i < 96) s[i] = t;", "atomicAdd(out, n);"),
        ("s[atomicAdd(&n, 1)] = t; __syncwarp();", "*out = n;"),
        ("atomicAdd(&n, 1);", "*out = *live;"),
        ("atomicAdd(&n, 1); __syncwarp();", "if (*live) *out = *live;"),
        (MAXIMUM, "*out = n;"),
        ("n = 1;", "*out = n;"),
        (LOCKED.format("&n"), "*out = x[0];"),
    ],
)  # fmt: skip
def test_a_missing_barrier_is_found_whichever_thread_goes_on(before, after):
    body = f"{before}\nif (given[1] == 0 && who < 0) __syncthreads();\n"
    check = checker(f"{body}if (t == (who < 0 ? ~who : who)) {{ {after} }}")
    for thread in (0, 31, 40, 64, 95):
        assert kinds(check(thread)) == {"race"}, thread
        mended = check(~thread)
        assert (mended.findings, mended.warnings) == ((), ()), thread


@pytest.mark.parametrize(
    "body",
    [
        f"{PUBLISH} out[b] = ticket; if (b == who) out[9] = x[1] + x[2] + x[3];",
        "if (t) return; out[atomicAdd(x, 1)] = b; if (b == who) x[0] = 0;",
        f"if (t) return; {LOCKED.format('x + 1')} if (b == who) *out = x[0];",
        f"if (t) return; int* lock = x + 1 + (b == who); {LOCKED.format('lock')}",
        "if (b == who) atomicAdd_block(x, 1); else atomicAdd(x, 1);",
        "cuda::atomic_ref<int, cuda::thread_scope_block>(*x) += 1;",
        "if (!t) ((int*)given)[0] = b + who;",
    ],
)
def test_a_race_between_blocks_is_found_whichever_block_makes_it(body):
    check = checker(body, grid=3)
    assert [kinds(check(block)) for block in range(3)] == [{"race"}] * 3


def test_the_thread_that_announces_a_blocks_work_needs_a_barrier_first():
    check = checker(
        "x[1 + 96 * b + t] = 7; if (t != who) return; __threadfence();"
        "if (atomicAdd(x, 1) == 2) for (int i = 1; i <= 3 * 96; ++i) *out += x[i];",
        grid=3,
    )
    assert [kinds(check(thread)) for thread in (0, 50, 95)] == [{"race"}] * 3


def test_threads_of_a_block_that_use_different_locks_race():
    check = checker(f"int* lock = x + 1 + (t == who); {LOCKED.format('lock')}")
    assert [kinds(check(thread)) for thread in (0, 95, -1)] == [{"race"}, {"race"}, set()]


@pytest.mark.parametrize(
    "body",
    [
        f"{PUBLISH} if (ticket == 3) *out = x[1] + x[4], x[0] = 0;",
        # A counter for each pair of blocks, and one for the pairs.
        "if (t) return; x[8 + b] = 7; __threadfence(); if (!atomicAdd(x + 1 + b / 2, 1)) return;"
        "__threadfence(); if (atomicAdd(x, 1)) *out = x[8] + x[9] + x[10] + x[11];",
        # A ticket lock, and a lock for each bin.
        "int mine = atomicAdd(x + 1, 1); while (*(volatile int*)(x + 2) != mine); __threadfence();"
        "x[0]++; __threadfence(); atomicAdd(x + 2, 1);",
        "int* lock = x + t % 7; while (atomicExch(lock, 1)); __threadfence(); out[t % 7]++;"
        "__threadfence(); atomicExch(lock, 0);",
        # Each block waits for the one that took the ticket before its own.
        "if (t) return; int i = atomicAdd(x, 1); while (i && !((volatile int*)x)[i]);"
        "out[i + 1] = out[i] + 1; __threadfence(); ((volatile int*)x)[i + 1] = 1;",
        "if (!t) s[0] = 7, __threadfence_block(), atomicExch(&n, 1);"
        "while (!atomicAdd(&n, 0)); out[96 * b + t] = s[0];",
        "if (!t) n = *(volatile int*)x; __syncthreads(); if (!n && t == 9) atomicOr(x, 1);",
        "*(volatile int*)x = 1;",
        "atomicAdd_block(x + b, 1); atomicAdd_block(&n, 1); atomicAdd(out, 1);",
    ],
)
def test_correct_code_is_clean_in_both_orders(body):
    report = checker(body, grid=4)()
    assert (report.findings, report.warnings) == ((), ())


def test_a_kernel_that_needs_its_blocks_in_order_ends_and_says_so():
    chain = "if (t) return; while (b && !atomicAdd(x + b - 1, 0)); atomicExch(x + b, 1);"
    report = checker(f"{chain} if (atomicAdd(out, 1) == 2) *out = 0;", grid=3)()
    assert not report.findings
    assert "later blocks go first" in report.warnings[0]
    assert "no findings in the part that was checked" in repr(report)


PAIRS = "struct P { char tag; int a, b; }; __shared__ P p[96]; p[t].tag = 1; p[t].a = t;"


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("P q = p[t]; out[t] = q.b;", True),
        ("((P*)out)[t] = p[t];", True),
        ("out[t] = [](P q) { return q.b; }(p[t]);", True),
        ("P q = p[t]; out[t] = q.a;", False),
        ("p[t].b = t; ((P*)out)[t] = p[t];", False),
    ],
)
def test_an_unwritten_member_is_reported_if_it_reaches_the_results(body, found):
    assert kinds(checker(PAIRS + body)()) == ({"uninitialized"} if found else set())


@pytest.mark.parametrize(
    ("partner", "advice"),
    [("t ^ 1", "__syncwarp()"), ("95 - t", "__syncthreads()"), ("(t + 1) % 96", "__syncthreads()")],
)
def test_the_advice_orders_the_furthest_threads_that_race(partner, advice):
    body = f"volatile int* v = s; v[t] = t;\nout[t] = v[{partner}];"
    (race,) = checker(body)().findings
    assert [each for each in ("__syncwarp()", "__syncthreads()") if each in race.advice] == [advice]


@pytest.mark.parametrize(
    ("body", "same"),
    [
        ("s[t / 32] = t / 32;", True),
        ("((float2*)out)[0] = make_float2(given[0], 2);", True),
        ("s[0] = t / 95;", False),
        ("for (int i = t ? 1 : 0; i < 2; ++i) s[0] = i + given[0];", False),
        ("out[0] += 0;", False),
    ],
)
def test_a_race_says_whether_all_wrote_the_same_value(body, same):
    (race,) = checker(body)().findings
    assert ("same value" in race.message) == same


def test_a_launch_with_no_blocks_is_not_called_clean(cmd):
    cmd.set_dim(0)
    assert wb.check(cmd).warnings == ("The launch has no blocks, so nothing ran.",)


def test_code_for_another_architecture_is_not_called_clean():
    cmd = wb.kernel(SHAPE)[1](np.zeros(3, "i4"), device="cpu", record_cmd=True)
    older = SimpleNamespace(device=SimpleNamespace(arch="sm_80"), kernel=cmd.kernel)
    assert not code_left_out(cmd, cmd.device)
    assert "sm_80" in code_left_out(older, cmd.device)[0]
