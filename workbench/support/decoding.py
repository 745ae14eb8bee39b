"""The one place where the bytes of a user's file become text."""

from __future__ import annotations

import charset_normalizer

# Given every encoding, the library reads the "µs" of a short Windows file as one Chinese letter.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def decoded(data: bytes) -> str:
    """Read UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Latin-1 takes any other bytes."""
    # With no chunk to sample, it goes by which encoding is valid, and not by how much the result
    # looks like prose. Tables and code do not, and their UTF-8 would be read as Windows-1252.
    matches = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return str(matches.best())
