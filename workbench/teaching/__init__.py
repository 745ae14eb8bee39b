"""The kernel library, exercises, and recorded measurements for readers with no GPU.

The names in `__all__` are public.
"""

from workbench.teaching.example import Example
from workbench.teaching.exercises import Exercise, Feedback, Question
from workbench.teaching.grading import first_mistake
from workbench.teaching.measurements import Measurements
from workbench.teaching.recorded import recorded_timeline

__all__ = [
    "Example",
    "Exercise",
    "Feedback",
    "Measurements",
    "Question",
    "first_mistake",
    "recorded_timeline",
]
