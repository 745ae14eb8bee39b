"""A trial's values as both CSV and T4 hold them."""

from __future__ import annotations

from typing import Any

from workbench.model.results.sweep import Trial

_RESOURCES = ("registers", "spills", "shared_mem", "occupancy")


def milliseconds(seconds: float) -> float:
    """Convert a time, without the rounding error that the product may have."""
    return float(f"{seconds * 1e3:.12g}")


def resources_and_metrics(trial: Trial) -> dict[str, Any]:
    known = {name: value for name in _RESOURCES if (value := getattr(trial, name)) is not None}
    return {**known, **trial.metrics}
