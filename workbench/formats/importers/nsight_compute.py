"""Nsight Compute's CSV, which is refused by name since it holds no sweep."""

from __future__ import annotations

import re

from workbench.errors import FormatError
from workbench.formats import registry
from workbench.formats.options import LoadOptions
from workbench.formats.unpacking import HEAD

_HEADER = re.compile(r'^"?ID"?[,;\t].*\bKernel Name\b.*(Metric Name|__)', re.M | re.I)


@registry.text_readers.register()
def refuse(text: str, name: str, options: LoadOptions) -> None:
    if _HEADER.search(text[:HEAD]):
        raise FormatError(
            f"'{name}' is from Nsight Compute, and has counters of single launches, which make no "
            "sweep. For each kernel's time, load Nsight Systems' summary: nsys stats --report "
            "cuda_gpu_kern_sum --format csv."
        )
