"""Host cost of launches, setters, graphs and logs, each beside its peer in the same run.

Needs Linux, a GPU, `cc`, PyTorch and Triton. Run: python benchmarks/overhead.py
"""

from __future__ import annotations

import copy
import ctypes
import gc
import mmap
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import cupy as cp
import numpy as np
from comparing import Work, interleaved, report

import workbench as wb
from workbench.devices.cuda.launching import native

HERE = Path(__file__).parent
ITEMS, BLOCKS = 1024, 4
# Fewer launches than the driver can queue, so that the host never waits for the GPU.
BATCH = 400


class Contenders:
    def __init__(self) -> None:
        x, y = cp.ones(ITEMS, cp.float32), cp.zeros(ITEMS, cp.float32)
        self.cmd = wb.launch(
            wb.kernel(HERE / "saxpy.cu"), ITEMS, [2.0, x, y, ITEMS], record_cmd=True
        )
        self.raw = cp.RawKernel((HERE / "saxpy.cu").read_text(), "saxpy")
        self.arguments = (np.float32(2), x, y, np.int32(ITEMS))
        self.stream = cp.cuda.Stream(non_blocking=True)

    def c_loop(self) -> Work:
        with tempfile.TemporaryDirectory() as folder:
            path = f"{folder}/loop.so"
            command = ["cc", "-O2", "-shared", "-fPIC", str(HERE / "launch_loop.c"), "-o", path]
            subprocess.run(command, check=True)
            loop = ctypes.CDLL(path).launch_loop
        packet = ctypes.create_string_buffer(bytes(self.cmd.packet))
        offsets = [parameter.offset for parameter in self.cmd.kernel.signature]
        table = (ctypes.c_void_p * 4)(*[ctypes.addressof(packet) + at for at in offsets])
        launch, function = ctypes.CDLL("libcuda.so.1").cuLaunchKernel, self.raw.kernel.ptr

        def run(keep: object = packet) -> None:
            assert loop(launch, ctypes.c_void_p(function), table, BLOCKS, BATCH) == 0

        return run

    def ours(self, count: int = BATCH) -> None:
        cmd = self.cmd
        for _ in range(count):
            cmd.launch()

    def cupy(self, count: int = BATCH) -> None:
        raw, grid, arguments = self.raw, (BLOCKS,), self.arguments
        for _ in range(count):
            raw(grid, (256,), arguments)

    def our_graph(self, count: int) -> wb.Graph:
        with wb.capture() as graph:
            self.ours(count)
        return graph

    def cupy_graph(self, count: int) -> Any:
        with self.stream:
            self.stream.begin_capture()
            self.cupy(count)
            return self.stream.end_capture()

    def our_log(self, count: int) -> object:
        with wb.record() as log:
            self.ours(count)
        return log

    def repeated_calls(self) -> dict[str, Work]:
        import torch
        import triton_saxpy

        kernel, (a, x, y, n) = self.cmd.kernel, self.cmd.args.values()
        in_triton, tx, ty = wb.kernel(triton_saxpy.saxpy), *map(torch.from_dlpack, (x, y))

        def by_dim() -> None:
            for _ in range(BATCH):
                wb.launch(kernel, ITEMS, [a, x, y, n])

        def in_brackets() -> None:
            for _ in range(BATCH):
                kernel[BLOCKS](a, x, y, n)

        def of_triton(x: Any, y: Any) -> None:
            for _ in range(BATCH):
                in_triton[BLOCKS](a, x, y, n, BLOCK=256)

        return {
            "wb.launch, repeated": by_dim,
            "kernel[grid], repeated": in_brackets,
            "The same, in Triton": partial(of_triton, x, y),
            "The same, in Triton, on tensors": partial(of_triton, tx, ty),
        }

    def launches(self) -> list[bool]:
        cmd = self.cmd

        def by_name() -> None:
            for _ in range(BATCH):
                cmd.set_param_by_name("a", 3.0)

        def by_index() -> None:
            for _ in range(BATCH):
                cmd.set_param_at_index(3, ITEMS)

        fallback = copy.copy(cmd)
        with mock.patch.object(native, "native", return_value="turned off"):
            fallback.launch()

        def in_python() -> None:
            for _ in range(BATCH):
                fallback.launch()

        launches = {"c": self.c_loop(), "ours": self.ours, "python": in_python, "cupy": self.cupy}
        calls = self.repeated_calls()
        totals = interleaved(300, **launches, **calls, name=by_name, index=by_index)
        t = {name: total / BATCH for name, total in totals.items()}
        return [
            report("Launch.launch", t["ours"], "C cuLaunchKernel", t["c"], 1.1),
            report("Launch.launch", t["ours"], "CuPy RawKernel", t["cupy"], 1),
            report(
                "The same, with no native launcher", t["python"], "C cuLaunchKernel", t["c"], None
            ),
            *(report(name, t[name], "CuPy RawKernel", t["cupy"], 1) for name in calls),
            report("set_param_by_name (float)", t["name"], "C cuLaunchKernel", t["c"], 1 / 3),
            report("set_param_at_index (int)", t["index"], "C cuLaunchKernel", t["c"], 1 / 3),
        ]

    def making_graphs(self) -> bool:
        """A capture first looks for arrays among all of Python's objects, at a fixed cost."""

        def varied() -> wb.Graph:
            with wb.capture() as graph:
                for value in range(1000):
                    self.cmd.set_param_by_name("a", float(value))
                    self.cmd.launch()
            return graph

        ours, theirs = partial(self.our_graph, 1000), partial(self.cupy_graph, 1000)
        t = interleaved(30, ours=ours, varied=varied, empty=partial(self.our_graph, 0), cupy=theirs)
        peer = "CuPy captures 1,000", t["cupy"]
        report("Make a graph of none", t["empty"], *peer, None)
        report("Of 1,000, each with its own value", t["varied"], *peer, None)
        return report("Make a graph of 1,000", t["ours"], *peer, 2)

    def graphs(self) -> list[bool]:
        ours, theirs = self.our_graph(1000), self.cupy_graph(1000)
        values = iter(range(10**9))

        def edit() -> None:
            for index in range(0, 1000, 10):
                ours.nodes[index].set_param_by_name("a", float(next(values)))

        def replay(graph: Any) -> Work:
            return lambda: (graph.launch(), cp.cuda.runtime.deviceSynchronize())

        def edit_and_replay() -> None:
            ours.nodes[500].set_param_by_name("a", float(next(values)))
            replay(ours)()

        edits = interleaved(30, edit=edit, again=lambda: self.cupy_graph(1000))
        t = interleaved(200, ours=replay(ours), cupy=replay(theirs), edited=edit_and_replay)
        return [
            report(
                "Edit a value, 1,000 nodes",
                edits["edit"] / 100,
                "CuPy captures again",
                edits["again"],
                1 / 1500,
            ),
            report("Replay and wait, 1,000 nodes", t["ours"], "CuPy replay", t["cupy"], 1.05),
            report("Edit, replay and wait", t["edited"], "CuPy replay", t["cupy"], None),
        ]

    def resident_memory(self) -> list[bool]:
        """Counts the driver's share too. Goes first, before there is freed memory to reuse."""
        kept, results = [], []
        for name, make in (("graph", self.our_graph), ("log", self.our_log)):
            sizes = []
            for count in (1000, 1000, 10_000):
                kept.append(make(count))
                sizes.append(resident_bytes())
            small, large = sizes[1] - sizes[0], sizes[2] - sizes[1]
            results.append(
                report(f"Resident, {name} of 10,000", large, "of 1,000", small, 12, "MB")
            )
        return results

    def scaling(self) -> list[bool]:
        results = []
        for name, make in (("graph", self.our_graph), ("log", self.our_log)):
            t = interleaved(9, small=lambda m=make: m(1000), large=lambda m=make: m(10_000))
            small, large = (heap_bytes(make, count) for count in (1000, 10_000))
            results += [
                report(f"Make a {name} of 10,000", t["large"], "of 1,000", t["small"], 12, "ms"),
                report(f"Python heap, {name} of 10,000", large, "of 1,000", small, 12, "MB"),
            ]
        graphs = self.our_graph(1000), self.our_graph(10_000)
        wait = cp.cuda.runtime.deviceSynchronize
        t = interleaved(
            20,
            small=lambda: (graphs[0].launch(), wait()),
            large=lambda: (graphs[1].launch(), wait()),
        )
        return [
            *results,
            report("Replay a graph of 10,000", t["large"], "of 1,000", t["small"], 12, "ms"),
        ]


def resident_bytes() -> int:
    cp.cuda.runtime.deviceSynchronize()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def heap_bytes(make: Callable[[int], object], count: int) -> int:
    gc.collect()
    tracemalloc.start()
    kept = make(count)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return size


def main() -> int:
    device = wb.set_device("cuda")
    print(f"{device.description}, CuPy {cp.__version__}, Python {sys.version.split()[0]}")
    each = Contenders()
    results = [*each.resident_memory(), each.making_graphs(), *each.graphs(), *each.scaling()]
    results += each.launches()
    print("With PyTorch and Triton imported:")
    each.making_graphs()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
