"""The interface that says how a type is presented, and the registry of its implementations.

Printing an object imports every presenter, so they import pandas and widgets inside their methods.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar, runtime_checkable

from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError
from workbench.model import live_objects
from workbench.runtime.registry import registry
from workbench.support.text import brief, shortened, suggestion
from workbench.views.charts.chart import Chart, Plots
from workbench.views.live_entries import LiveEntry, variable_names
from workbench.views.tables import Table

if TYPE_CHECKING:
    import pandas as pd

    from workbench.widgets.core.panel import Panel
    from workbench.widgets.core.part import Part

T = TypeVar("T")
P = TypeVar("P", bound="type[Presenter[Any]]")


class Presenter(Generic[T]):
    """Presents one object, its `subject`. Only `kind` is required: each method has a default.

    A new type derives from `Tabular`, and gets a module in this folder:

        @register(Histogram)
        class HistogramPresenter(Presenter[Histogram]):
            kind, group = "histogram", "Histograms"

            def text(self) -> str: ...
            def table(self) -> Table[Bin]: ...
            def plots(self) -> Plots: ...
    """

    # What messages call the type.
    kind: ClassVar[str]
    # The heading under which `wb.show()` lists objects that were given to `live_objects.note`, and
    # its position among the headings. With None, they are not listed.
    group: ClassVar[str | None] = None
    group_order: ClassVar[int] = 100
    # Whether its panel has Save and Export.
    is_result: ClassVar[bool] = True

    def __init__(self, subject: T) -> None:
        self.subject = subject

    # Text and tables.

    def name(self) -> str:
        """Return the title of the subject's report and of its plain panel."""
        return ""

    def text(self) -> str:
        """Describe the subject, without its table. The first line is the verdict."""
        return repr(self.subject)

    def table(self) -> Table[Any] | None:
        """Return the table that follows the text."""
        return None

    def printed(self) -> str:
        """Return `str(subject)`."""
        table = self.table()
        return f"{self.text()}\n{table.text()}" if table and table.items else self.text()

    def frame(self) -> pd.DataFrame:
        """Return `subject.to_frame()`. Times are in seconds."""
        if (table := self.table()) is None:
            raise ArgumentTypeError(f"There is no table for {brief(self.subject)}.")
        return table.frame()

    # Plots.

    def plots(self) -> Plots:
        """Return the plots of `wb.plot`, by kind. The first is the default."""
        return {}

    def plots_with_axes(self, x: str | None, y: str | None) -> Plots:
        """Return those of the plots that take `wb.plot`'s `x` and `y`."""
        return {}

    # Panels.

    def panel(self) -> Part:
        """Return the root of a new panel. The default shows the text, the plots and the table."""
        return self._plain_panel(report=False)

    def panel_with_options(self, configs: Any, options: Mapping[str, Any]) -> Part:
        """Return the panel for `wb.show(subject, configs, **options)`."""
        raise ArgumentTypeError(
            "Only a launch's panel takes configs and options for its Tune button."
        )

    def report_panel(self) -> Part:
        """Return the panel to draw in an HTML report, which has no tabs or pages to turn."""
        has_own_panel = type(self).panel is not Presenter.panel
        return self.panel() if has_own_panel else self._plain_panel(report=True)

    def _plain_panel(self, report: bool) -> Part:
        from workbench.widgets.panels.plain import PlainView

        contents = self.text(), self.plots(), self.table()
        return PlainView(self.kind.capitalize(), self.name(), *contents, report)

    def with_files(self, panel: Part) -> Part:
        from workbench.widgets.sections.files import WithFiles

        return WithFiles(panel, self.subject, _title_of) if self.is_result else panel

    def report(self) -> str:
        """Return one HTML page that needs no script and no network."""
        from workbench.widgets.report import html_report

        return html_report(self.report_panel(), _title_of(self.subject))

    def display(self) -> None:
        """Show the subject as a notebook cell's output."""
        from workbench.widgets.display import display_panel

        display_panel(lambda: self.with_files(self.panel()), self.printed)

    def preview_panel(self) -> Part:
        """Return what is drawn, with no controls, while the subject is still being made."""
        return self.panel()

    def previewing(self, so_far: Callable[[], T]) -> AbstractContextManager[Callable[[], None]]:
        from workbench.widgets.display import previewing

        return previewing(lambda: type(self)(so_far()).preview_panel())

    # The lists of `wb.show()`.

    def list_summary(self) -> str | None:
        """Return the few words under the subject's name, or None to leave it out."""
        return shortened(self.text().partition("\n")[0], 60)

    def list_name(self) -> str:
        """Return what the subject is listed as, if no variable holds it."""
        kernels = self.kernel_names()
        return min(kernels) if len(kernels) == 1 else self.kind

    def kernel_names(self) -> set[str]:
        """Return the names of the kernels whose uses include the subject."""
        return set()


_presenters: dict[type, type[Presenter[Any]]] = {}


def register(subject_type: type) -> Callable[[P], P]:
    """Decorate a `Presenter` class with this, to present that type and its subclasses."""

    def add(presenter: P) -> P:
        _presenters[subject_type] = presenter
        return presenter

    return add


@cache
def _import_presenters() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


def find_presenter(subject: object) -> Presenter[Any] | None:
    _import_presenters()
    known = (_presenters[each] for each in type(subject).__mro__ if each in _presenters)
    presenter = next(known, None)
    return presenter(subject) if presenter else None


def presenter_of(subject: object, wanted: str = "presenter") -> Presenter[Any]:
    """Raises `ArgumentTypeError`, which says that there is no `wanted`, for any other type."""
    if presenter := find_presenter(subject):
        return presenter
    kinds = ", ".join(sorted(each.kind for each in _presenters.values()))
    raise ArgumentTypeError(f"There is no {wanted} for {brief(subject)}. Pass one of: {kinds}.")


def panel_of(subject: object) -> Part:
    presenter = presenter_of(subject, "panel")
    return presenter.with_files(presenter.panel())


def _title_of(subject: object) -> str:
    presenter = presenter_of(subject)
    return presenter.name() or presenter.kind.capitalize()


def open_panel(subject: object, configs: Any, options: Mapping[str, Any]) -> Panel:
    """Return the widget of `wb.show`. With no subject, it is the whole workbench."""
    from workbench.widgets.core.panel import Panel
    from workbench.widgets.panels.workbench import Workbench

    presenter = presenter_of(registry if subject is None else subject, "panel")
    if configs is not None or options:
        root = presenter.panel_with_options(configs, options)
    else:
        root = Workbench(panel_of, live_entries) if subject is None else presenter.panel()
    return Panel(presenter.with_files(root), presenter.printed)


@runtime_checkable
class _ShowsPlots(Protocol):
    def shown_plots(self) -> Plots: ...


def charts_of(
    subject: object, kind: str | None = None, x: str | None = None, y: str | None = None
) -> list[Chart]:
    """Return the charts of one plot, of an object or of an open panel."""
    if x is not None or y is not None:
        presenter = find_presenter(subject)
        plots = presenter.plots_with_axes(x, y) if presenter else {}
        if not plots or kind not in (None, *plots):
            raise ArgumentValueError(
                "This plot takes no x or y. Those are for a sweep's heat map or metrics."
            )
    elif isinstance(subject, _ShowsPlots):
        if not (plots := subject.shown_plots()):
            raise ArgumentValueError("This panel is showing no plot.")
    elif not (plots := presenter_of(subject, "plot").plots()):
        raise ArgumentTypeError(f"There is no plot for {brief(subject)}.")
    if kind not in (None, *plots):
        raise UnknownNameError(
            f"There is no plot {kind!r} here.{suggestion(kind, plots)} "
            f"There are: {', '.join(plots)}."
        )
    return plots[kind or next(iter(plots))]()


def live_entries() -> list[LiveEntry]:
    """Return what `wb.show()` lists: group by group, and in each the oldest first."""
    names, entries = variable_names(), []
    # IPython's history of outputs keeps what a cell's earlier runs made.
    alive = (made for made, old in live_objects.alive() if not old or id(made) in names)
    presenters = filter(None, map(find_presenter, alive))
    for each in sorted(presenters, key=lambda each: (each.group_order, each.kind)):
        if each.group is None or (summary := each.list_summary()) is None:
            continue
        kernels = frozenset(each.kernel_names())
        name = names.get(id(each.subject)) or each.list_name()
        entries.append(LiveEntry(each.subject, each.kind, each.group, name, summary, kernels))
    return entries
