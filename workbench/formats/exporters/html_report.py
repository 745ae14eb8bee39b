"""A result's panel as one HTML page."""

from __future__ import annotations

from typing import BinaryIO

from workbench.formats import registry
from workbench.model.display import Displayable, report_text
from workbench.model.results.benchmark import Benchmark
from workbench.model.results.benchmark_comparison import BenchmarkComparison
from workbench.model.results.comparison import Comparison
from workbench.model.results.dispatch import Dispatch
from workbench.model.results.profile import Profile
from workbench.model.results.profile_comparison import ProfileComparison
from workbench.model.results.run import Run
from workbench.model.results.run_comparison import RunComparison
from workbench.model.results.sweep import Sweep
from workbench.model.results.timeline import Timeline
from workbench.model.results.timeline_comparison import TimelineComparison


def _write(result: Displayable, file: BinaryIO) -> None:
    file.write(report_text(result).encode(errors="backslashreplace"))


# Another type gets reports by registering `dataclasses.replace(WRITER, types=ItsClass)`.
WRITER = registry.register_writer(
    registry.Writer(
        "html",
        "a report",
        Sweep
        | Comparison
        | Profile
        | ProfileComparison
        | Timeline
        | TimelineComparison
        | Benchmark
        | BenchmarkComparison
        | Dispatch
        | Run
        | RunComparison,
        _write,
        (".html", ".htm"),
    )
)
