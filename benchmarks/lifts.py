"""Lifts each distinct kernel of a stock training step, and one from each of four other sources.

Every lift is saved, and replayed in a new process with no PyTorch.
Needs a GPU, PyTorch, Triton, JAX and nvcc. Run: python benchmarks/lifts.py [PART ...]
"""

from __future__ import annotations

import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from comparing import report

import workbench as wb

Step = Callable[[], object]
EXTENSION = """
__global__ void leaky(const float* x, float* y, float slope, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] > 0 ? x[i] : slope * x[i];
}
void run_leaky(const float* x, float* y, int n) { leaky<<<(n + 255) / 256, 256>>>(x, y, 0.1f, n); }
"""
BINDING = """
#include <ATen/ops/empty_like.h>
#include <torch/library.h>
void run_leaky(const float*, float*, int);
TORCH_LIBRARY(lifts, m) {
    m.def("leaky", [](const at::Tensor& x) {
        auto y = at::empty_like(x);
        run_leaky(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
        return y;
    });
}
"""


def training() -> Iterator[tuple[Step, str]]:
    from training_step import training_step

    step = training_step()
    yield from ((step, name) for name in wb.timeline(step, ops=False).kernels.full_name)


def from_cupy() -> Iterator[tuple[Step, str]]:
    x = wb.get_device().xp.random.rand(1000, 1000)
    yield lambda: (x - x.max(0)).T ** 2, "cupy_subtract"


def from_jax() -> Iterator[tuple[Step, str]]:
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".2"
    import jax

    x, softmax = jax.random.normal(jax.random.key(0), (1000, 1000)), jax.jit(jax.nn.softmax)
    softmax(x).block_until_ready()
    yield lambda: softmax(x).block_until_ready(), ""


def compiled_step() -> Step:
    import torch

    x, weight = torch.randn(8192, 3000, device="cuda"), torch.randn(3000, device="cuda")
    norm = torch.compile(lambda x: x * torch.rsqrt(x.square().mean(-1, True) + 1e-6) * weight)
    norm(x)
    return lambda: norm(x)


def from_torch_compile() -> Iterator[tuple[Step, str]]:
    yield (step := compiled_step()), "triton_"
    cmd = wb.lift(step, "triton_")
    space = wb.Space(XBLOCK=[1, 2, 4], R0_BLOCK=[512, 1024, 2048, 4096], num_warps=[4, 8, 16])
    sweep = wb.tune(cmd, space, progress=False)
    assert sweep.timed_start
    print(f"Inductor chose {cmd.config}, and the sweep {sweep.best.config}.")
    report("The tuned kernel", sweep.best.time, "Inductor's config", sweep.timed_start.time, None)


def from_an_extension() -> Iterator[tuple[Step, str]]:
    import torch
    from torch.utils.cpp_extension import load_inline

    load_inline("lifts", BINDING, EXTENSION, is_python_module=False, no_implicit_headers=True)
    x = torch.randn(1 << 20, device="cuda")
    yield lambda: torch.ops.lifts.leaky(x), "leaky"


def output_of(cmd: wb.Launch) -> str:
    """Launch it, and return a hash of all of its arrays."""
    cmd.launch()
    arrays = (cmd.device.memory.download(r.buffer) for r in cmd.state.call.references if r.buffer)
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()


def run(part: Callable[[], Iterator[tuple[Step, str]]], folder: Path) -> bool:
    """A lift has been verified against the original, so its own output stands for that."""
    outputs, seconds, total = dict[Path, str | None](), [], 0
    for total, (step, name) in enumerate(part(), start=1):
        began = time.perf_counter()
        try:
            cmd = wb.lift(step, name)
            seconds.append(time.perf_counter() - began)
            wb.save(cmd, path := folder / f"{part.__name__}-{total}.wbl")
        except wb.WorkbenchError as error:
            print(f"  refused: {error}")
            continue
        outputs[path] = output_of(cmd) if cmd.deterministic else None
    replayed = subprocess.check_output([sys.executable, __file__, "--replay", *outputs], text=True)
    pairs = list(zip(outputs.values(), replayed.split(), strict=True))
    same, varying = sum(a == b for a, b in pairs), sum(a is None for a, _ in pairs)
    size = statistics.median([each.stat().st_size for each in outputs] or [0])
    print(
        f"{part.__name__}: of {total}, {same} replay bit for bit, {varying} are not deterministic "
        f"and {len(pairs) - same - varying} replay wrongly. A lift's median is "
        f"{statistics.median(seconds or [0]):.1f} s, and its file's {size / 1e6:.1f} MB."
    )
    return same + varying == len(pairs) >= 0.95 * total


def main(arguments: list[str]) -> bool:
    if arguments[:1] == ["--replay"]:
        print(*(output_of(wb.load(each)) for each in arguments[1:]))
        return not {"torch", "triton", "jax"} & sys.modules.keys()
    warnings.filterwarnings("ignore", "Kernel .* is not deterministic")
    parts = training, from_cupy, from_jax, from_torch_compile, from_an_extension
    with tempfile.TemporaryDirectory() as folder:
        wanted = (each for each in parts if each.__name__ in arguments or not arguments)
        met = [run(each, Path(folder)) for each in wanted]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
