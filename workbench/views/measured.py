"""The DataFrame of a recorded measurement, as a table to show."""

from __future__ import annotations

from operator import itemgetter
from typing import TYPE_CHECKING, Any

from workbench.support.text import figure
from workbench.views.tables import Column, Table

if TYPE_CHECKING:
    import pandas as pd


def measured_table(frame: pd.DataFrame) -> Table[tuple[Any, ...]]:
    """Return the table. A pivot table's columns are named for their setting: num_warps=4."""
    prefix = "" if frame.columns.name is None else f"{frame.columns.name}="
    headings = [f"{prefix}{label}" for label in frame.columns]
    kinds = [dtype.kind for dtype in frame.dtypes]
    labelled = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    if labelled:
        headings, kinds = [str(frame.index.name or ""), *headings], ["O", *kinds]
    columns = [
        Column[Any](
            f"column {n}", itemgetter(n), figure if kind == "f" else str, kind in "iuf", heading
        )
        for n, (heading, kind) in enumerate(zip(headings, kinds, strict=True))
    ]
    return Table("measurement", list(frame.itertuples(index=labelled, name=None)), columns)
