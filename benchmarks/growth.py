"""The time and memory of a sweep of 10,000 trials, beside those of one of 1,000.

The kernel does next to nothing, so what is left is the tuner's own work. On a GPU every config is
compiled and loaded separately. Each sweep is saved, and has a new process and empty caches. A sweep
of 100 trials gives the fixed cost, which is subtracted from both so that it cannot hide growth.

Needs Linux, and runs on the default device. Run: python benchmarks/growth.py
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from comparing import report
from reference_sweep import empty_caches

import workbench as wb
from workbench.tuning.worker.channels import Worker

FEW, SOME, MANY = 100, 1000, 10_000
# Linear growth gives 1, and quadratic growth 9.
ALLOWED = 1.25


def run_here(trials: int) -> None:
    device = wb.get_device()
    # The CPU device's compiler would take an hour over that many.
    body = "" if device.emulated else "static_assert(N >= 0);"
    kernel = wb.kernel(f"__global__ void k(int* y) {{ {body} y[threadIdx.x] = 1; }}")
    cmd = kernel[1](
        device.xp.zeros(32, "int32"),
        block_dim=32,
        shared_mem=lambda meta: meta["N"] % 2,
        config=wb.Config({"N": 0}),
        record_cmd=True,
    )
    close, worker_peaks = Worker.close, []

    def record_peak_and_close(worker: Worker) -> None:
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        fields = dict(line.split(":", 1) for line in status.splitlines())
        worker_peaks.append(int(fields.get("VmHWM", fields["VmRSS"]).split()[0]))
        close(worker)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(Worker, "close", record_peak_and_close),
    ):
        began = time.perf_counter()
        sweep = wb.tune(cmd, wb.Space(N=range(trials)), save=f"{folder}/s.jsonl", progress=False)
        seconds = time.perf_counter() - began
    assert [trial.status for trial in sweep.trials] == ["ok"] * trials, sweep
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + max(worker_peaks)
    print(json.dumps([seconds, 1024 * kibibytes]))


def run_in_subprocess(trials: int) -> tuple[float, float]:
    with empty_caches():
        command = [sys.executable, __file__, str(trials)]
        seconds, size = json.loads(subprocess.check_output(command).splitlines()[-1])
    print(f"{trials:>6,} trials: {seconds:6.2f} s, and {size / 1e6:5.0f} MB with the worker")
    return seconds, size


def main() -> int:
    if sys.argv[1:]:
        run_here(int(sys.argv[1]))
        return 0
    print(wb.get_device().description)
    fixed, some, many = map(run_in_subprocess, (FEW, SOME, MANY))
    met = [
        report(
            f"{what} per trial, of {MANY:,}",
            (many[n] - fixed[n]) / (MANY - FEW),
            f"of {SOME:,}",
            (some[n] - fixed[n]) / (SOME - FEW),
            ALLOWED,
            unit,
        )
        for n, (what, unit) in enumerate([("Time", "ms"), ("Memory", "kB")])
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
