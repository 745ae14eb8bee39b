"""A timeline from a GPU, for readers who have none."""

from __future__ import annotations

from pathlib import Path

from workbench.formats.loading import load
from workbench.model.results.timeline import Timeline

TIMELINE = Path(__file__).with_name("training-step.wbt.gz")


def recorded_timeline() -> Timeline:
    """Return what `wb.timeline(step)` gave on a GPU for a transformer's training."""
    timeline: Timeline = load(TIMELINE)
    return timeline
