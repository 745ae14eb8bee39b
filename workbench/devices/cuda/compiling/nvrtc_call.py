"""One call to NVRTC, and the loop that makes such calls in a process of `NvrtcPool`.

It uses ctypes and imports nothing of ours, so that such a process is compiling within a few
milliseconds. Importing `cuda.bindings` in each would cost as much as a compile.
"""

import ctypes
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from workbench.subprocesses.child_side import Parent

# Whether it compiled, the log, the cubin, the PTX, and the linker name of each expression.
Result = tuple[bool, bytes, bytes, bytes, list[bytes]]


def call(nvrtc: ctypes.CDLL, text: bytes, names: list[bytes], options: list[bytes]) -> Result:
    program = ctypes.c_void_p()
    # NVRTC looks for headers first in the folder of this name. A bare name means the working one.
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, b"<nowhere>/<kernel>", 0, None, None)

    def output(kind: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value)
        if size.value:
            getattr(nvrtc, f"nvrtcGet{kind}")(program, data)
        return data.raw

    def lowered(name: bytes) -> bytes:
        symbol = ctypes.c_char_p()
        nvrtc.nvrtcGetLoweredName(program, name, ctypes.byref(symbol))
        return symbol.value or b""

    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name)
        table = (ctypes.c_char_p * len(options))(*options)
        status = nvrtc.nvrtcCompileProgram(program, len(options), table)
        log = output("ProgramLog").rstrip(b"\0")
        if status:
            return False, log or b"NVRTC gave error %d." % status, b"", b"", []
        return True, log, output("CUBIN"), output("PTX").rstrip(b"\0"), [*map(lowered, names)]
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def serve(parent: "Parent", library: str) -> None:
    if sys.platform != "win32":
        # The process that feeds the GPU comes first.
        os.nice(10)
    nvrtc = ctypes.CDLL(library)
    while True:
        parent.send(call(nvrtc, *parent.receive()))
