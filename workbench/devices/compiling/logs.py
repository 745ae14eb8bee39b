"""Cuts a compiler's log down to what belongs in an error."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

LONGEST_REPORT = 4000

_ERROR = re.compile(r"\berror(?: #[\w-]+)? *:")
# One of clang's notes, with the source lines that it quotes.
_NOTE = re.compile(r"(?m)^(?P<file>.+?):\d+:\d+: (?P<text>note: .*\n)(?: *\d* \|.*\n)*")


def shortened(log: str) -> str:
    """Return as much of a compiler's log as belongs in an error."""
    report = log.strip()
    first = _ERROR.search(report)
    # Warnings must not take the room of the error.
    if len(report) > LONGEST_REPORT and first and first.start() > LONGEST_REPORT // 2:
        start = report.rfind("\n", 0, first.start()) + 1
        report = f"(The warnings before the first error are cut.)\n{report[start:]}"
    if len(report) > LONGEST_REPORT:
        return report[:LONGEST_REPORT] + "\n(The rest of the compiler's report is cut.)"
    return report


def without_library_notes(log: str, library: Sequence[Path]) -> str:
    """Of an error's notes about headers in `library`, keep the first one's text.

    clang lists every overload and macro, and puts the nearest candidate first.
    """
    folders, kept_until = tuple(map(str, library)), -1

    def replacement(note: re.Match[str]) -> str:
        nonlocal kept_until
        if not note["file"].startswith(folders):
            return note[0]
        is_first = kept_until < 0 or _ERROR.search(log, kept_until, note.start())
        if note["text"].startswith("note: expanded from") or not is_first:
            return ""
        kept_until = note.end()
        return note["text"]

    return _NOTE.sub(replacement, log)
