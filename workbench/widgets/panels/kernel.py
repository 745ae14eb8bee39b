"""A kernel's source, compiled code and uses, and the registry of all kernels."""

from __future__ import annotations

import weakref
from collections import Counter
from operator import attrgetter, itemgetter

from workbench.devices.compiling.program import Assembly
from workbench.devices.selection import get_device
from workbench.errors import WorkbenchError
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep, config_label
from workbench.runtime.kernel import Kernel
from workbench.runtime.launch.launch import Launch
from workbench.runtime.registry import Registry
from workbench.support.text import count, shortened, size
from workbench.views.markup import Html, badge, code, div, facts, join, note, tag
from workbench.views.records import signature_text
from workbench.views.tables import Column, Table
from workbench.widgets.core.panel_cache import Kept, Opener
from workbench.widgets.core.part import Page, Part, title
from workbench.widgets.core.table import TableView
from workbench.widgets.panels.live_objects import Belonging, belongings
from workbench.widgets.panels.stages import Staged


def _config_for(kernel: Kernel, uses: list[Belonging]) -> Config:
    """Source that needs macros is shown with those of its latest launch."""
    subjects = (use.subject for use in reversed(uses))
    launches = (each.launch if isinstance(each, Sweep) else each for each in subjects)
    ours = (each for each in launches if isinstance(each, Launch) and each.kernel is kernel)
    return next((launch.config for launch in ours), Config())


def _assembly(kernel: Kernel, config: Config, arch: str | None = None) -> Assembly | str:
    """Return the compiled kernel, or why there is none."""
    device = get_device()
    if kernel.definition.known_signature is None:
        needs = "its arguments" if kernel.definition.specializes else "a config with its macros"
        return f"It is compiled when a launch gives it {needs}."
    try:
        return kernel.definition.assembly(device, arch or device.arch, config, adjoint=False)
    except WorkbenchError as reason:
        return str(reason)


class KernelView(Staged):
    """`opener` makes the panel of one of the kernel's uses."""

    def __init__(self, kernel: Kernel, opener: Opener) -> None:
        super().__init__()
        self.kernel, self._kept = kernel, Kept(opener)
        self._uses = TableView(Table("uses", [], []), pickable=1)
        self._listed: list[weakref.ref[object]] = []

    def render(self, page: Page) -> Html:
        kernel = self.kernel
        uses = [each for each in belongings() if kernel.name in each.kernels]
        config = _config_for(kernel, uses)
        built = _assembly(kernel, config, self._arch)
        marks = [badge(kernel.language), *[badge("grid-stride")] * kernel.grid_stride]
        marks += [badge(count(len(kernel.configs), "config"))] * bool(kernel.configs)
        marks += [badge(f"adjoint: {kernel.adjoint}", "pink")] * bool(kernel.adjoint)
        stages = built if isinstance(built, str) else built.stages
        if self._tab == "uses":
            body = self._uses_page(page, uses)
        else:
            body = self._listing(page, kernel, stages, self._arch or get_device().arch)
        return join(
            [
                title("Kernel", kernel.name, *marks),
                div("", code(shortened(signature_text(kernel), 2000))),
                _resources(built, config),
                self._tabs(page, stages, uses=f"Launches and sweeps ({len(uses):,})"),
                body,
            ]
        )

    def _uses_page(self, page: Page, uses: list[Belonging]) -> Html:
        table = self._uses
        opened = self._listed[table.picked[0]]() if table.picked else None
        self._listed = [weakref.ref(use.subject) for use in uses]
        table.picked = [row for row, use in enumerate(uses) if use.subject is opened]
        rows = [use[1:4] for use in uses]
        table.show(
            Table(
                "uses",
                rows,
                [Column(name, itemgetter(n)) for n, name in enumerate(("kind", "name", "summary"))],
            )
        )
        detail = div("wb-detail", page.embed(self._kept.view_of(opened))) if table.picked else ""
        return join([page.embed(table), detail])


def _resources(built: Assembly | str, config: Config) -> Html:
    if isinstance(built, str):
        return note(shortened(built, 400))
    shown = [
        ("compiled for", built.arch),
        (
            "a thread uses",
            "unknown" if built.registers is None else count(built.registers, "register"),
        ),
        ("static shared memory", size(built.static_shared_mem)),
        *[("dynamic", size(built.shared_mem or 0))] * bool(built.shared_mem),
        ("spills", "unknown" if built.spills is None else size(built.spills)),
        *[("with", shortened(config_label(config, []), 60))]
        * bool(config.kwargs or config.maxnreg),
    ]
    return facts(shown)


class RegistryView(Part):
    def __init__(self, registry: Registry, opener: Opener) -> None:
        super().__init__()
        self._registry, self._kept = registry, Kept(opener)
        self._table = TableView(Table("kernels", [], []), hint="a name or a type", pickable=1)

    def render(self, page: Page) -> Html:
        table, kernels, everything = self._table, list(self._registry.values()), belongings()
        name = table.table.items[table.picked[0]].name if table.picked else None
        same = [row for row, kernel in enumerate(kernels) if kernel.name == name]
        table.picked = same or [0] * bool(kernels)
        table.show(_kernel_table(kernels, everything))
        heading = title("Registry", count(len(kernels), "kernel"))
        if not kernels:
            return join(
                [
                    heading,
                    div(
                        "wb-empty",
                        note("Register a kernel with wb.kernel(source), or in a %%cuda cell."),
                    ),
                ]
            )
        detail = page.embed(self._kept.view_of(kernels[table.picked[0]]))
        return join([heading, page.embed(table), div("wb-detail", detail)])


def _kernel_table(kernels: list[Kernel], everything: list[Belonging]) -> Table[Kernel]:
    """The table holds none of the uses, which would keep their arrays alive."""
    uses = {k: [each for each in everything if k.name in each.kernels] for k in kernels}
    configs = {k: _config_for(k, uses[k]) for k in kernels}
    counts = {k: Counter(each.kind for each in uses[k]) for k in kernels}

    def built(kernel: Kernel, name: str) -> object:
        return getattr(_assembly(kernel, configs[kernel]), name, None)

    columns: list[Column[Kernel]] = [
        Column("name", attrgetter("name"), cell=lambda k: code(shortened(k.name, 60))),
        Column(
            "signature",
            signature_text,
            cell=lambda k: tag("code", "wb-dim", shortened(signature_text(k), 120)),
        ),
        Column("registers", lambda k: built(k, "registers"), numeric=True),
        Column("shared_mem", lambda k: built(k, "static_shared_mem"), size, True, "shared"),
        Column("launches", lambda k: counts[k]["launch"], numeric=True),
        Column("sweeps", lambda k: counts[k]["sweep"], numeric=True),
    ]
    return Table("kernels", kernels, columns)
