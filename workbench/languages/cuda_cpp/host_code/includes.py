"""What becomes of an #include that names none of the user's files and none of ours."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

_HOST = re.compile(
    r"(?!initializer_list$|new$)[a-z_]+"
    r"|(?:sys|bits|linux|GL|GLFW|torch|ATen|c10|THC|pybind11|boost|gtest|opencv2|nvtx3)/.*"
    r"|(?:time|unistd|windows|conio|omp|mpi|pthread|errno|ctype|fcntl|getopt|malloc|memory|signal"
    r"|stdarg|stdbool|strings|Python|helper_(?:cuda|functions|string|timer|image|gl)|nvToolsExt|nvml"
    r"|cublas\w*|cudnn\w*|curand|cusparse\w*|cusolver\w*|cufftXt|nccl|nvrtc|cuda_profiler_api"
    r"|cuda_gl_interop|device_functions|math_functions)\.h"
    r"|(?:arpa|net|netinet|asm|mach|X11|SDL\d?|OpenGL|GLUT|OpenCL|CL|opencv|tbb|gsl|fmt|gflags|glog)/.*"
    r"|(?:aio|alloca|dirent|dlfcn|err|execinfo|fenv|fnmatch|ftw|glob|grp|iconv|ifaddrs|langinfo|libgen"
    r"|locale|netdb|poll|pwd|regex|sched|semaphore|setjmp|spawn|syslog|termios|threads|utime|wchar"
    r"|wctype|direct|io|process|tchar|Windows|winsock2|\w*intrin|arm_neon|numa|png|jpeglib|zlib|hdf5"
    r"|fftw3|cblas|lapacke|mkl|stb_image\w*|cudaProfiler|cupti|npp\w*|nvjpeg)\.h"
    r"|thrust/(?:\w+_vector|device_\w+|sort|scan|reduce|copy|fill|sequence|generate|transform\w*"
    r"|execution_policy)\.h|cub/device/.*"
)
_DEVICE = re.compile(
    r"(?:cuda|cub|thrust|nv|cooperative_groups|cutlass|cute|cupy)/.*|initializer_list|new"
    r"|(?:cuda_(?:fp\d+|bf16|tf32|pipeline\w*|awbarrier\w*|runtime_api|device_runtime_api)|cuComplex"
    r"|mma|cooperative_groups|curand_\w+|math_constants|sm_\d+_\w+|device_\w+_functions"
    r"|(?:vector|driver|builtin|device|texture|surface|library)_(?:types|functions))\.h"
)
# So that `using namespace nvcuda;` alone is no error on a device that lacks the header.
_NAMESPACES = {
    "mma.h": "nvcuda::wmma",
    "cub": "cub",
    "thrust": "thrust",
    "cuda": "cuda::std",
    "cute": "cute",
    "cutlass": "cutlass",
}
_CUB_BASICS = ("util_type", "util_ptx", "thread/thread_operators")
_CUB_OTHERS = {
    "LoadDirect": "block/block_load",
    "StoreDirect": "block/block_store",
    "CacheModifiedInput": "iterator/cache_modified_input_iterator",
    "CacheModifiedOutput": "iterator/cache_modified_output_iterator",
}
LIBRARY_NAMESPACES = {"cooperative_groups", "nvcuda", "wmma", "cuda", "cute", "cutlass", "cub"}


class Include(NamedTuple):
    """`spelled` is `name` in its quotes or brackets, and `start` and `end` span the directive."""

    name: str
    spelled: str
    filename: str
    line: int
    start: int
    end: int

    @property
    def for_host(self) -> bool:
        return _HOST.fullmatch(self.name) is not None

    @property
    def unknown(self) -> bool:
        return not self.for_host and not _DEVICE.fullmatch(self.name)

    @property
    def brings_libcuxx(self) -> bool:
        """Tell whether it declares `int64_t` as libcu++ does under NVRTC, as `long long`."""
        libraries = ("cuda/", "cub/", "thrust/", "cooperative_groups", "curand_")
        return self.name.startswith((*libraries, "cuda_pipeline", "cuda_awbarrier"))

    def unused(self, used: Collection[str]) -> bool:
        """Thrust and CUB have parts that only nvcc compiles, and mostly serve host code."""
        libraries = {"thrust": ("thrust", "cuda"), "cub": ("cub", "cuda")}
        names = libraries.get(self.name.partition("/")[0])
        return names is not None and not any(name in used for name in names)

    def if_present(self, used: Collection[str], otherwise: str) -> str:
        """Return a header that includes this one on a device that has it."""
        lines = f"#include {self.spelled}\n"
        if self.name == "cub/cub.cuh":
            parts = _cub_parts(used)
            lines = "".join(f"#if __has_include({p})\n#include {p}\n#endif\n" for p in parts)
        namespace = _NAMESPACES.get(self.name.partition("/")[0])
        scopes = namespace.split("::") if namespace else []
        empty = "".join(f"namespace {scope} {{" for scope in scopes) + "}" * len(scopes)
        return f"#if __has_include({self.spelled})\n{lines}#else\n{otherwise}{empty}\n#endif\n"


def _cub_parts(used: Collection[str]) -> list[str]:
    """NVRTC refuses <cub/cub.cuh>, but takes the header of `cub::BlockReduce`."""
    pattern = r"(?:Block|Warp|Thread)(?:[A-Z][a-z]+)+"
    classes = sorted(name for name in used if re.fullmatch(pattern, name))
    stems = [re.sub(r"\B(?=[A-Z])", "_", name).lower() for name in classes]
    own = [f"{stem.partition('_')[0]}/{stem}" for stem in stems]
    own += (part for start, part in _CUB_OTHERS.items() if any(n.startswith(start) for n in used))
    return [f"<cub/{name}.cuh>" for name in (*_CUB_BASICS, *own)]
