"""Which sweep of one file is to be compared with which of another."""

from __future__ import annotations

from workbench.errors import ArgumentValueError
from workbench.formats.sweep_set import SweepSet
from workbench.support.text import listed


def counterparts(ours: SweepSet, theirs: SweepSet, side: str) -> dict[str, str]:
    """Return the label in `theirs` for each of ours that has a match. `side` names that file.

    Equal labels are not enough: a device's number and a cache's folders change from run to run.
    Raises `ArgumentValueError` if the match is ambiguous, since a guess could hide a regression.
    """
    if len(ours.sweeps) == len(theirs.sweeps) == 1:
        return dict(zip(ours.sweeps, theirs.sweeps, strict=True))
    matches = {}
    others = _by_subject(theirs)
    for subject, own in _by_subject(ours).items():
        for mine, its in _by_device(own, others.get(subject, {})):
            if len(mine) == len(its) == 1:
                matches[next(iter(mine))] = next(iter(its))
            elif mine == its:
                # Both have the same identical GPUs, or the same versions of a kernel.
                matches |= {label: label for label in mine}
            elif its:
                raise ArgumentValueError(
                    "It is unclear which sweep to compare with which. "
                    f"A has {listed(map(repr, mine))}, and {side} has {listed(map(repr, its))}. "
                    "Choose with --benchmark or --device or, for Triton, pass one autotune file "
                    "of each or remove the stale ones."
                )
    return matches


def _by_subject(found: SweepSet) -> dict[str, dict[str, str]]:
    """Return the name of each label's device, for each thing that was timed."""
    groups: dict[str, dict[str, str]] = {}
    for label, sweep in found.sweeps.items():
        groups.setdefault(found.subjects.get(label, label), {})[label] = sweep.device_name
    return groups


def _by_device(*sides: dict[str, str]) -> list[tuple[dict[str, str], ...]]:
    """Split both sides by the devices that they share. With none, GPUs are being compared."""
    mine, its = sides
    shared = [device for device in dict.fromkeys(mine.values()) if device in its.values()]
    parts = [
        tuple({label: d for label, d in side.items() if d == device} for side in sides)
        for device in shared
    ]
    return parts or [sides]
