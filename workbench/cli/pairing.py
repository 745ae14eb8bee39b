"""Which sweep of one file is to be compared with which of another."""

from __future__ import annotations

from workbench.formats.importers.options import Found

Unclear = tuple[list[str], list[str]]


def counterparts(ours: Found, theirs: Found) -> tuple[dict[str, str], list[Unclear]]:
    """Return the match of each of our labels, and the groups that could be paired several ways.

    Labels will not do for this: a device's number and a cache's folders change from run to run.
    """
    if len(ours.sweeps) == len(theirs.sweeps) == 1:
        return dict(zip(ours.sweeps, theirs.sweeps, strict=True)), []
    matches, unclear = {}, []
    others = _by_subject(theirs)
    for subject, own in _by_subject(ours).items():
        for mine, its in _by_device(own, others.get(subject, {})):
            if len(mine) == len(its) == 1:
                matches[next(iter(mine))] = next(iter(its))
            elif mine == its:
                # Both have the same like GPUs, or the same versions of a kernel.
                matches |= {label: label for label in mine}
            elif its:
                unclear.append((list(mine), list(its)))
    return matches, unclear


def _by_subject(found: Found) -> dict[str, dict[str, str]]:
    """Return the name of each label's device, for each thing that was timed."""
    groups: dict[str, dict[str, str]] = {}
    for label, sweep in found.sweeps.items():
        groups.setdefault(found.subjects.get(label, label), {})[label] = sweep.device_name
    return groups


def _by_device(*sides: dict[str, str]) -> list[tuple[dict[str, str], ...]]:
    """Part the sides by the devices that both have. With none, they are a comparison of GPUs."""
    mine, its = sides
    shared = [device for device in dict.fromkeys(mine.values()) if device in its.values()]
    parts = [
        tuple({label: d for label, d in side.items() if d == device} for side in sides)
        for device in shared
    ]
    return parts or [sides]
