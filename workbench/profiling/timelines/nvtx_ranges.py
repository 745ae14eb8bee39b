"""The NVTX ranges that Python code makes through PyTorch or CuPy.

A library looks for a profiler only at its first use of NVTX. That is usually in a warm-up, long
before CUPTI could answer, so these functions are replaced while a timeline is recorded.
"""

from __future__ import annotations

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from workbench.interop.patches import patched
from workbench.model.results.events import EventKind, Events, Texts, new_rows

_FUNCTIONS = {
    "torch.cuda.nvtx": ("range_push", "range_pop"),
    "cupy_backends.cuda.libs.nvtx": ("RangePush", "RangePop"),
}
_NEVER = 1 << 62


@contextmanager
def recorded(into: list[Events]) -> Iterator[None]:
    texts, ranges = Texts(), list[list[int]]()
    open_ranges: defaultdict[int, list[list[int]]] = defaultdict(list)

    def push(msg: object = "", *_: object, message: object = "", **colour: object) -> int:
        thread, name = threading.get_ident() & 0xFFFFFFFF, texts.number(str(msg or message))
        ranges.append(begun := [thread, name, time.monotonic_ns(), _NEVER])
        open_ranges[thread].append(begun)
        return len(open_ranges[thread]) - 1

    def pop() -> int:
        if not (own := open_ranges[threading.get_ident() & 0xFFFFFFFF]):
            return -1
        own.pop()[-1] = time.monotonic_ns()
        return len(own)

    # CuPy loads its module when it is first asked for it.
    getattr(sys.modules.get("cupy.cuda"), "nvtx", None)
    with ExitStack() as stack:
        for name in _FUNCTIONS.keys() & sys.modules.keys():
            for function, ours in zip(_FUNCTIONS[name], (push, pop), strict=True):
                stack.enter_context(patched(sys.modules[name], function, ours))
        yield
    columns = dict(zip(("track", "name", "start", "end"), zip(*ranges, strict=True), strict=False))
    into.append(Events(new_rows(EventKind.RANGE, len(ranges), **columns), texts.as_list()))
