"""Records the timeline that ships with the course. Needs a GPU and PyTorch.

Run, from the checkout's root: python scripts/record_timeline.py
"""

import sys
from dataclasses import replace
from pathlib import Path

import workbench as wb
from workbench.teaching.recorded import TIMELINE

FOLDER = Path("benchmarks").absolute()
sys.path.insert(0, str(FOLDER))

from training_step import training_step  # noqa: E402

step = training_step()
wb.timeline(step)
timeline = wb.timeline(step)
texts = [each.replace(str(FOLDER), FOLDER.name) for each in timeline.events.texts]
wb.save(replace(timeline, events=timeline.events._replace(texts=texts)), TIMELINE)
print(timeline)
