"""The time and memory of loading a Kernel Tuner cache, beside unzipping it and calling json.loads.

Then the same for a file ten times as large, made by repeating the rows. Every run has a new
process. Its memory is how far the peak rose after the imports, and its time is CPU time, which
other work on the machine disturbs less.

Needs Linux, and no GPU. Run: python benchmarks/loading.py FOLDER, where FOLDER has
kt_gemm_RTX3090.json.gz, the 17,956-row GEMM cache of the Auto-Tuning Association's benchmark_hub.
"""

from __future__ import annotations

import argparse
import gzip
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from comparing import report

import workbench as wb

FILE = "kt_gemm_RTX3090.json.gz"
TIMES = 10
# Linear growth gives 10, and quadratic growth 100.
ALLOWED = 1.25 * TIMES
CONTENDERS = {"ours": wb.load, "json": lambda path: json.loads(gzip.decompress(path.read_bytes()))}


def run_here(contender: str, path: Path) -> None:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    began = time.process_time()
    result = CONTENDERS[contender](path)
    seconds = time.process_time() - began
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = len(result.trials if contender == "ours" else result["cache"])
    print(json.dumps([seconds, peak - pages * resource.getpagesize(), rows]))


def run_apart(job: str, path: Path, *more: str) -> str:
    command = [sys.executable, __file__, str(path), "--job", job, *more]
    return subprocess.check_output(command, text=True)


def enlarge(path: Path, target: Path) -> None:
    """Write each row TIMES times, with a new parameter that tells the copies apart."""
    cache = json.loads(gzip.decompress(path.read_bytes()))
    cache["tune_params_keys"].append("COPY")
    rows = cache["cache"].items()
    cache["cache"] = {f"{key},{n}": {"COPY": n, **row} for n in range(TIMES) for key, row in rows}
    target.write_bytes(gzip.compress(json.dumps(cache).encode(), compresslevel=6))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--job", help=argparse.SUPPRESS)
    parser.add_argument("--target", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job == "enlarge":
        enlarge(arguments.folder, arguments.target)
        return 0
    if arguments.job:
        run_here(arguments.job, arguments.folder)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        real, large = arguments.folder / FILE, Path(folder) / FILE
        # A child starts with its parent's peak, so the parent must stay small.
        run_apart("enlarge", real, "--target", str(large))
        jobs = [("ours", real), ("json", real), ("ours", large)]
        rounds = [[json.loads(run_apart(*job)) for job in jobs] for _ in range(arguments.rounds)]
    ours, peer, tenfold = (
        list(map(statistics.median_low, zip(*runs, strict=True)))
        for runs in zip(*rounds, strict=True)
    )
    rows, many = f"{ours[2]:,} rows", f"{tenfold[2]:,} rows"
    met = [
        report(f"Time, {rows}", ours[0], "gzip and json.loads", peer[0], 3, "s"),
        report(f"Peak memory, {rows}", ours[1], "gzip and json.loads", peer[1], 2, "MB"),
        report(f"Time, {many}", tenfold[0], rows, ours[0], ALLOWED, "s"),
        report(f"Peak memory, {many}", tenfold[1], rows, ours[1], ALLOWED, "MB"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
