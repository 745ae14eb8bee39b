"""One call to NVRTC. Run as a script, this serves such calls until its input closes.

It uses ctypes and imports nothing of ours, so that a helper process is compiling within a few
milliseconds. Importing `cuda.bindings` in each would cost as much as a compile.
"""

import ctypes
import marshal
import os
import sys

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


def _serve(library: str) -> None:
    if sys.platform != "win32":
        # The process that feeds the GPU comes first.
        os.nice(10)
    # Whatever the compiler prints must not get into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    nvrtc = ctypes.CDLL(library)
    while size := int.from_bytes(sys.stdin.buffer.read(8), "little"):
        reply = marshal.dumps(call(nvrtc, *marshal.loads(sys.stdin.buffer.read(size))))
        replies.write(len(reply).to_bytes(8, "little") + reply)
        replies.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
