"""The terms that a panel explains when the pointer rests on them."""

from __future__ import annotations

import re

# By a pattern for each term.
TERMS = {
    r"warp slots?": "An SM keeps a fixed number of warps at once. Each takes one slot.",
    r"block slots?": "An SM keeps a fixed number of blocks at once. Each takes one slot.",
    r"warps?": "A warp is 32 threads of a block that run each instruction together.",
    r"lanes?": "A lane is one thread's place in its warp, from 0 to 31.",
    r"SMs?": "A streaming multiprocessor, one of a GPU's processors. A block runs on one SM.",
    r"sectors?": "A sector is 32 aligned bytes, the least that a GPU reads from global memory.",
    r"requests?": "A request is one load or store by a whole warp.",
    r"coalesced": "A warp's access is coalesced if it needs no more sectors than its bytes fill.",
    r"bank conflicts?": "Shared memory has 32 banks. Lanes that need different words of one bank "
    "are served one after another.",
    r"[Oo]ccupancy": "The share of an SM's warp slots in use. More warps hide more waiting.",
    r"[Rr]egisters?": "A thread's fastest storage. All threads on an SM share 65,536 of them.",
    r"[Ss]hared memory": "Fast memory on an SM, which the threads of one block share.",
    r"spills": "Bytes that did not fit in registers, and go to slower local memory.",
    r"[Ww]aves?": "A wave is as many blocks as all SMs hold at once.",
    r"[Cc]lusters?": "A cluster is a group of blocks that run at once, and can reach each other's "
    "shared memory.",
    r"grid-stride": "A loop in which each thread takes several work items, a whole grid apart.",
    r"packet": "The kernel's parameter buffer: the bytes that a launch sends to the GPU.",
    r"padding": "Unused bytes that align the next parameter.",
    r"pruned": "It gave the right answer, but was so slow that its timing was cut short.",
    r"tie[sd]": "A config is tied if it is not significantly slower than the best.",
    r"[Ee]mulat(?:ed|ion)": "The CPU device ran it. Such a time says nothing about a GPU.",
    r"95% intervals?": "The range in which the true median lies, with 95% confidence.",
    r"geometric mean": "The average of ratios, in which twice as fast cancels twice as slow.",
}

# Group n + 1 matches term n.
PATTERN = re.compile(rf"\b(?:{'|'.join(f'({each})' for each in TERMS)})\b")
DEFINITIONS = list(TERMS.values())
