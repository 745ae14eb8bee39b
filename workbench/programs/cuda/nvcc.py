"""Builds a program with nvcc."""

from __future__ import annotations

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench.devices.compiling.installed_toolkits import find_nvcc
from workbench.devices.compiling.logs import shortened
from workbench.devices.cuda.compiling.whole_source import linked_includes
from workbench.errors import CompileError, DeviceError
from workbench.programs.sources import Sources

_HERE = Path(__file__).parent
# Those of wrappers.c.
_STREAM_CALLS = (
    "cudaLaunchKernel cudaLaunchCooperativeKernel cudaLaunchKernelExC cudaStreamBeginCapture "
    "cudaStreamEndCapture cudaGraphLaunch"
)
_WRAPPED = (
    "__cudaRegisterFunction",
    "__cudaRegisterVar",
    *(name + suffix for name in _STREAM_CALLS.split() for suffix in ("", "_ptsz")),
)


def require_nvcc() -> str:
    if found := find_nvcc():
        return found
    raise DeviceError(
        "A whole program needs nvcc to run on a GPU, and it is not on the path or in CUDA_PATH. "
        'Install the CUDA toolkit, or run the program with device="cpu". '
        "A cell takes --device cpu, or --no-run to only register its kernels."
    )


def build(sources: Sources, arch: str, folder: Path, records: bool) -> Path:
    """If it `records`, the program runs only with a parent that answers wrappers.c."""
    nvcc, options = require_nvcc(), [each for each in sources.options if each[:2] != "-I"]
    included = [Path(each[2:]) for each in sources.options if each[:2] == "-I"]
    if not any(each.lstrip("-").startswith(("arch", "gpu-arch", "gencode")) for each in options):
        options.append(f"-arch={arch}")
    compiles = [
        [
            file.write_to(folder, number),
            *linked_includes([file.source.folder, *included], folder),
            *options,
        ]
        for number, file in enumerate(sources.files)
    ]
    link = [*options]
    if records:
        # Without this, CUDA 13's <<<>>> does not call cudaLaunchKernel.
        compiles = [[*each, "-Xcompiler=-D__NV_LEGACY_LAUNCH"] for each in compiles]
        compiler = [each for each in options if each.lstrip("-").startswith(("ccbin=", "allow-"))]
        compiles += [[p, *compiler] for p in (_HERE / "wrappers.c", _HERE.parent / "connection.c")]
        link += ["-Xlinker", ",".join(f"--wrap={name}" for name in _WRAPPED), "-ldl", "-lpthread"]

    def call(*arguments: str | Path) -> None:
        done = subprocess.run(
            [nvcc, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode:
            log = (done.stdout + done.stderr).decode(errors="replace")
            raise CompileError(f"nvcc could not build {sources.main.filename}:\n\n{shortened(log)}")

    objects = [folder / f"{number}.o" for number in range(len(compiles))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda given, made: call("-c", *given, "-o", made), compiles, objects))
    call(*objects, *link, "-o", folder / "program")
    return folder / "program"
