"""Idle time by cause, on events that are written out in microseconds."""

import random

import numpy as np
import pytest

from workbench.analysis.timelines.summary import timeline_of
from workbench.model.results.events import EventKind, Events, Texts, new_rows
from workbench.model.results.timeline import TimelineOrigin

TO_HOST, TO_DEVICE = "copy from device to pageable host", "copy from pageable host to device"


class Program:
    def __init__(self):
        self.rows, self.texts = [new_rows(EventKind.CALL, 0)], Texts()

    def add(self, kind, name, start, end, **fields):
        times = {"start": 1000 * start, "end": 1000 * end}
        self.rows.append(new_rows(kind, 1, name=self.texts.number(name), **times, **fields))

    def call(self, name, start, end, line=1, track=0):
        place = {"file": self.texts.number("/home/me/train.py"), "line": line, "track": track}
        self.add(EventKind.CALL, name, start, end, correlation=(number := len(self.rows)), **place)
        return number

    def kernel(self, call, run, line=1, stream=0):
        number = self.call("cudaLaunchKernel", *call, line)
        self.add(EventKind.KERNEL, "k", *run, correlation=number, track=stream)

    def copy(self, name, size, call, run, line):
        number = self.call("cudaMemcpyAsync", *call, line)
        self.add(EventKind.COPY, name, *run, correlation=number, bytes=size)

    def timeline(self, end):
        events = Events(np.concatenate(self.rows), self.texts.as_list())
        return timeline_of(events, 1000 * end, TimelineOrigin("A GPU", "sm_90", False, ""))


def idle(timeline):
    return {(x.cause, x.place.line): round(1e6 * x.time) for x in timeline.idle_stretches}


def test_short_kernels_wait_for_their_launches():
    program = Program()
    for start in range(0, 1000, 10):
        program.kernel((start, start + 6), (start + 6, start + 10))
    assert program.timeline(1000).verdict == (
        "The GPU is idle for 60% of 1.00 ms, "
        "mostly waiting for the host to launch 100 short kernels."
    )


def test_streams_that_overlap_count_once():
    program = Program()
    program.kernel((0, 5), (5, 80))
    program.kernel((5, 10), (10, 100), stream=1)
    timeline = program.timeline(100)
    assert timeline.verdict.startswith("The GPU is busy for 95% of 100 µs, and k takes 100%")
    assert timeline.kernels.total[0] == pytest.approx(165e-6)


@pytest.mark.parametrize("as_in", ["PyTorch", "CuPy"])
def test_reading_a_value_costs_what_follows_up_to_the_time_that_it_waited(as_in):
    program = Program()
    program.kernel((0, 5), (5, 405))
    returns = 12 if as_in == "PyTorch" else 408
    program.copy(TO_HOST, 4, (10, returns), (405, 407), line=7)
    program.call("cudaStreamSynchronize", returns, 410, line=7)
    program.kernel((900, 905), (905, 910), line=8)
    timeline = program.timeline(910)
    waited = 405 - (12 if as_in == "PyTorch" else 10)
    assert idle(timeline) == {
        ("synchronization", 7): 5 + waited,
        ("launch overhead", 8): 495 - waited,
        ("launch overhead", 1): 5,
    }
    assert timeline.verdict.endswith("and has queued nothing more, at train.py:7.")


def test_a_wait_for_an_idle_gpu_is_not_blamed_for_what_follows():
    program = Program()
    program.kernel((0, 5), (5, 10))
    program.call("cudaDeviceSynchronize", 20, 25, line=2)
    program.kernel((5000, 5005), (5005, 5010), line=3)
    timeline = program.timeline(5010)
    assert (idle(timeline)["synchronization", 2], idle(timeline)["host code", 3]) == (5, 4975)
    assert timeline.verdict.endswith("while the host runs other code, before train.py:3.")


def test_copies_allocation_and_loading_have_their_lines():
    program = Program()
    program.call("cudaMalloc", 0, 100, line=2)
    program.copy(TO_DEVICE, 1 << 20, (100, 400), (150, 420), line=3)
    program.call("cuModuleLoadData", 420, 470, line=4)
    program.copy("copy from device to device", 1 << 20, (470, 475), (475, 500), line=5)
    assert idle(program.timeline(500)) == {
        ("copies", 3): 320,
        ("allocation", 2): 100,
        ("loading code", 4): 50,
        ("launch overhead", 5): 5,
    }


def test_work_gets_the_innermost_op_of_its_own_thread():
    program = Program()
    for name, start, end, thread in [("outer", 0, 50, 0), ("done", 1, 4, 0), ("inner", 5, 20, 0)]:
        program.add(EventKind.OP, name, start, end, track=thread)
    program.add(EventKind.OP, "elsewhere", 6, 70, track=1)
    for start in (10, 30, 60):
        program.kernel((start, start + 2), (start + 70, start + 71))
    assert program.timeline(200).to_frame().op.fillna("").tolist() == ["inner", "outer", ""]


@pytest.mark.parametrize("seed", range(30))
def test_busy_and_idle_time_add_up(seed):
    chance, program, busy = random.Random(seed), Program(), set()

    def span():
        return (start := chance.randrange(5000)), start + chance.choice([0, 3, 40, 900])

    for _ in range(chance.randrange(12)):
        program.kernel(span(), run := span(), chance.randrange(4), chance.randrange(3))
        busy.update(range(*run))
        program.copy(
            chance.choice([TO_HOST, TO_DEVICE]), chance.choice([4, 1e6]), span(), span(), 2
        )
        program.call(chance.choice(["cudaFree", "cuCtxSynchronize"]), *span(), track=seed % 2)
    timeline = program.timeline(6000)
    assert timeline.busy == pytest.approx(1e-6 * len(busy))
    assert timeline.busy + sum(timeline.idle.values()) == pytest.approx(timeline.duration)
    assert all(each.time > 0 for each in timeline.idle_stretches)
    streams = [each for each in timeline.tracks if each.kind == EventKind.KERNEL]
    for track in streams:
        rows, times = timeline.events.rows[track.rows], np.arange(0, 6001, 250)
        covered = np.array(sorted({t for r in rows for t in range(*r[["start", "end"]], 1000)}))
        expected = [1000 * np.count_nonzero(covered < 1000 * time) for time in times]
        assert track.covered_until(1000 * times).tolist() == expected


def test_a_pause_is_between_calls_whatever_runs_or_polls_meanwhile():
    program = Program()
    for start in (0, 1500):
        program.kernel((start, start + 5), (start + 5, start + 605))
    program.call("cudaEventQuery", 1000, 1001, track=1)
    assert idle(program.timeline(2105)) == {("host code", 1): 895, ("launch overhead", 1): 10}


def test_a_very_slow_call_is_no_launch_overhead():
    program = Program()
    program.kernel((0, 3000), (3000, 3010))
    assert idle(program.timeline(3010)) == {("loading code", 1): 3000}


def test_a_thread_that_waits_while_another_launches_is_not_blamed():
    program = Program()
    for start in range(0, 1000, 10):
        program.kernel((start, start + 6), (start + 6, start + 10))
    program.call("cudaEventSynchronize", 0, 1000, line=9, track=1)
    assert idle(program.timeline(1000)) == {("launch overhead", 1): 600}
