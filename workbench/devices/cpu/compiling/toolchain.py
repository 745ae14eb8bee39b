"""The CPU device's only way to the clang and linkers inside the `ziglang` wheel."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from workbench.devices.compiling.disk_cache import Entry, cached
from workbench.devices.compiling.program import ENTRY_FILE, Program, source_error
from workbench.devices.cpu.abi import MAX_LOCAL_BYTES
from workbench.errors import CompileError, DeviceError

# `zig clang` is undocumented and its IR changes between versions. Keep pyproject.toml in step.
# cuda/launcher.py also calls it, where the machine has no `cc`.
ZIG_VERSION = "0.17.1"
ENTRY_VARIABLE = "__wb_entry"

HERE = Path(__file__).parent.parent
_FRONT_END = (
    "--target=x86_64-linux-gnu -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 "
    "--cuda-feature=+ptx80 -nocudainc -nocudalib --cuda-path=/nonexistent -nostdinc -std=c++17 "
    "-O0 -Xclang -disable-O0-optnone -g -Xclang -debug-info-kind=standalone "
    "-ftrivial-auto-var-init=pattern -fno-discard-value-names -fno-exceptions -fno-rtti "
    f"-ftrivial-auto-var-init-max-size={MAX_LOCAL_BYTES} "
    "-w -Wno-c++11-narrowing -Wno-register -fno-color-diagnostics -ferror-limit=5 -S -emit-llvm"
)
_GAP = re.compile(
    r"file not found|in namespace 'cooperative_groups'|undeclared identifier '[_a-z]"
    r"|not supported for __shared__|to follow '#pragma unroll'"
)
# nvcc ignores one that no loop follows, but clang refuses it.
_STRAY_UNROLL = re.compile(
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+unroll\b[^\n/\\]*(?=$|/[/*])(?!.*\n\s*(?:for|while|do)\b)"
)
_GAP_HINT = (
    "If this is valid CUDA, the CPU device does not cover it. docs/cpu-device.md has the list."
)


class HostPlatform(NamedTuple):
    """`system` is "linux", "darwin" or "win32"; `machine` is "x86_64" or "aarch64"."""

    system: str
    machine: str

    @property
    def triple(self) -> str:
        rest = {"darwin": "apple-macosx11", "win32": "windows-gnu"}.get(self.system, "linux-gnu")
        return f"{self.machine}-{rest}"

    @property
    def suffix(self) -> str:
        return {"darwin": ".dylib", "win32": ".dll"}.get(self.system, ".so")


def host() -> HostPlatform:
    machine = platform.machine().lower()
    names = {"amd64": "x86_64", "x86_64": "x86_64", "arm64": "aarch64", "aarch64": "aarch64"}
    if machine not in names or sys.maxsize < 2**32:
        raise DeviceError(f"The CPU device needs 64-bit Python on x86-64 or arm64, not {machine}.")
    return HostPlatform(sys.platform, names[machine])


@cache
def _zig() -> Path:
    fix = f'Run: "{sys.executable}" -m pip install ziglang=={ZIG_VERSION}'
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise DeviceError(f"The CPU device's compiler is not installed. {fix}")
    if (found := importlib.metadata.version("ziglang")) != ZIG_VERSION:
        raise DeviceError(f"The CPU device needs ziglang {ZIG_VERSION}, but found {found}. {fix}")
    return Path(spec.origin).with_name("zig.exe" if sys.platform == "win32" else "zig")


@cache
def fingerprint() -> str:
    """Hash the compiler's version and all of our own code that shapes a library."""
    digest = hashlib.sha256(ZIG_VERSION.encode())
    for pattern in ("*.py", "compiling/*.py", "include/**/*", "runtime/*"):
        for path in sorted(filter(Path.is_file, HERE.glob(pattern))):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@contextmanager
def _scratch(files: Entry) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="workbench-") as name:
        for filename, content in files.items():
            (Path(name) / filename).write_bytes(content)
        yield Path(name)


def _run(folder: Path, *arguments: str | Path) -> str | None:
    """Return the tool's complaints if it fails."""
    caches = {"ZIG_GLOBAL_CACHE_DIR": str(folder), "ZIG_LOCAL_CACHE_DIR": str(folder)}
    done = subprocess.run(
        [_zig(), *arguments],
        cwd=folder,
        # clang would find headers through these, and no cache key would know of them.
        env=os.environ | caches | {"CPATH": "", "CPLUS_INCLUDE_PATH": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return done.stderr.decode(errors="replace") if done.returncode else None


def _must(folder: Path, *arguments: str | Path) -> None:
    if (log := _run(folder, *arguments)) is not None:
        raise CompileError(f"The CPU device could not translate this kernel.\n{log[:2000]}")


def _is_misspelt(log: str) -> bool:
    """clang also offers a near name for a real one that we lack, so only case counts."""
    offer = re.search(r"identifier '(\w+)'; did you mean '(\w+)'", log)
    return bool(offer and offer[1].lower() == offer[2].lower())


def takes_option(option: str) -> bool:
    return option.lstrip("-").startswith(("std=", "U", "pre-include="))


def front_end(program: Program) -> str:
    """Return the GPU-side LLVM IR of a program, unoptimized."""
    text = _STRAY_UNROLL.sub("", program.text)
    if program.entry:
        text += f'#line 1 "{ENTRY_FILE}"\n'
        text += f"__device__ void* {ENTRY_VARIABLE} = (void*)&{program.entry};\n"
    options = ["-isystem", str(HERE / "include"), "-include", str(HERE / "include" / "prelude.h")]
    taken = ("-" + option.lstrip("-") for option in program.options if takes_option(option))
    options += [re.sub("^-pre-include=", "--include=", option) for option in taken]
    with (
        _scratch({"source.cu": text.encode()}) as folder,
        program.include_options() as paths,
    ):
        options += paths
        log = _run(folder, "clang", *_FRONT_END.split(), *options, "source.cu", "-o", "out.ll")
        if log is not None:
            gap = _GAP.search(log) and not _is_misspelt(log)
            raise source_error(program, log, _GAP_HINT if gap else "", library=[HERE / "include"])
        return (folder / "out.ll").read_text(encoding="utf-8", errors="replace")


def debug_object(ir: str) -> bytes:
    """Compile IR to an ELF object for the sake of its DWARF, on any host."""
    with _scratch({"stub.ll": ir.encode()}) as folder:
        _must(folder, "clang", "--target=x86_64-linux-gnu", "-w", "-c", "stub.ll", "-o", "stub.o")
        return (folder / "stub.o").read_bytes()


def _compile(folder: Path, target: HostPlatform, source: str | Path, output: str) -> None:
    flags = "-O2 -w -c -ffreestanding -fvisibility=hidden -fno-stack-protector -ffp-contract=off"
    flags += " -mno-stack-arg-probe -mno-ms-bitfields" if target.system == "win32" else " -fPIC"
    _must(folder, "clang", f"--target={target.triple}", *flags.split(), source, "-o", output)


def _runtime(target: HostPlatform) -> Entry:
    def build() -> Entry:
        with _scratch({}) as folder:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                sources = sorted((HERE / "runtime").glob("*.c"))
                list(
                    pool.map(lambda each: _compile(folder, target, each, f"{each.stem}.o"), sources)
                )
            return {path.name: path.read_bytes() for path in sorted(folder.glob("*.o"))}

    return cached(("cpu runtime", fingerprint(), target.triple), build)


def shared_library(ir: str, libm_names: Iterable[str], target: HostPlatform) -> bytes:
    """Compile host IR and link it with the scheduler.

    `zig cc -shared` would first spend minutes building C runtimes, so the linkers are run bare.
    The few C library functions used are found when the library is loaded.
    """
    runtime, output = _runtime(target), "kernel" + target.suffix
    objects = ["kernel.o", *runtime]
    with _scratch({"kernel.ll": ir.encode(), **runtime}) as folder:
        _compile(folder, target, "kernel.ll", "kernel.o")
        if target.system == "win32":
            names = sorted({"memcpy", "memmove", "memset", *libm_names})
            (folder / "c.def").write_text("\n".join(["LIBRARY ucrtbase.dll", "EXPORTS", *names]))
            machine = "arm64" if target.machine == "aarch64" else "i386:x86-64"
            _must(folder, "dlltool", "-m", machine, "-d", "c.def", "-l", "c.lib")
            flags = ["-dll", "-noentry", "-nodefaultlib", "-lldmingw", f"-out:{output}"]
            _must(folder, "lld-link", *flags, *objects, "c.lib")
        elif target.system == "darwin":
            flags = [
                "-dynamic",
                "-fno-compiler-rt",
                "-fno-ubsan-rt",
                "-OReleaseFast",
                "-target",
                f"{target.machine}-macos",
            ]
            _must(folder, "build-lib", *flags, *objects, f"-femit-bin={output}")
        else:
            _must(folder, "ld.lld", "-shared", *objects, "-o", output)
        return (folder / output).read_bytes()
