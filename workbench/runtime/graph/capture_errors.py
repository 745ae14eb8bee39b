"""Says why a library could not be captured, where its own error leaves that out."""

from __future__ import annotations

import re

from workbench.errors import WorkbenchError

_WARM_UP = "Run the same code once before the capture."
_REASONS = (
    (
        r"(cuBLAS|cuRAND|cuSOLVER|cuSPARSE)\w* API during stream capture",
        "CuPy refuses to call cuBLAS, cuRAND, cuSOLVER and cuSPARSE in any capture. Do that step "
        "outside it. PyTorch's matrix products can be captured.",
    ),
    (
        r"[Oo]ffset increment outside graph capture|generator not in capture mode|"
        r"RNG op during graph capture",
        "PyTorch draws random numbers only in a graph of its own, since each replay needs new "
        "ones. Draw them before the capture.",
    ),
    (
        r"CUBLAS_STATUS_(NOT_INITIALIZED|ALLOC_FAILED)|CUDNN_STATUS_(INTERNAL|NOT_INIT)",
        f"A library tried to start, which it cannot do during a capture. {_WARM_UP}",
    ),
    (
        r"StreamCaptureImplicit|would make the legacy stream depend",
        "The call went to the default stream, which cannot be captured. Stay on the current one. "
        "A backward pass leaves it while a loss from before the capture is alive: delete that.",
    ),
    (
        r"StreamCaptureInvalidated|previous error during capture",
        "An earlier call had already invalidated the capture: it waited for the GPU, read an array "
        f"to the host, or called cudaMalloc. If that was a library starting: {_WARM_UP}",
    ),
    (
        r"StreamCaptureUnsupported|not permitted when stream is capturing|(D2H|H2D) transfer|"
        r"Cannot copy between CPU and CUDA tensors during|capture is active",
        "The call has to wait for the GPU, and captured work has not run. Reading a value, "
        "printing an array, a result whose size depends on the data, and a copy from ordinary host "
        "memory all wait. Do it before the capture, or after graph.launch().",
    ),
)


def explain(error: BaseException) -> None:
    """Add a note to the error, which otherwise stays what it is."""
    if isinstance(error, Exception) and not isinstance(error, WorkbenchError):
        reason = next((why for sign, why in _REASONS if re.search(sign, str(error))), None)
        if reason:
            error.add_note(f"wb.capture: {reason}")
