"""The lazy hops from plain values to tables and panels, which load pandas and Jupyter on use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class Displayable:
    """Shows its panel when it ends a notebook cell, and prints as text."""

    __slots__ = ()

    def _ipython_display_(self) -> None:
        from workbench.widgets.display import display_object

        display_object(self)

    def __str__(self) -> str:
        from workbench.views.summaries import text_of

        return text_of(self)


def accesses_frame(trace: Any, events: Any) -> pd.DataFrame:
    from workbench.views.frames import accesses_of

    return accesses_of(trace, events)


def triton_text(sweep: Any, trials: Any) -> str:
    from workbench.formats.sweep.exports import triton_list

    return triton_list(sweep, trials)


def report_text(subject: Any) -> str:
    from workbench.widgets.report import report_of

    return report_of(subject)


class Tabular(Displayable):
    """Is also a table."""

    __slots__ = ()

    def to_frame(self) -> pd.DataFrame:
        """Return the contents as a pandas DataFrame. Times are in seconds."""
        from workbench.views.frames import frame_of

        return frame_of(self)
