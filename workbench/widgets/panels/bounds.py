"""A launch's bounds: controls that reshape it, and a picture that zooms down to a lane."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod

from workbench.model.launch.bounds import WARP_SIZE, Bounds
from workbench.model.launch.threads import Thread
from workbench.runtime.launch.geometry import SizeRequest
from workbench.runtime.launch.launch import Launch
from workbench.support.text import count
from workbench.views.arithmetic import explain_blocks, explain_thread
from workbench.views.charts.bounds import panes, passes
from workbench.views.markup import Html, div, facts, join, note, tag
from workbench.views.resources import multiprocessors_of, waves_of
from workbench.views.summaries import bounds_facts
from workbench.views.zoom import Zoom
from workbench.widgets.core import entries
from workbench.widgets.core.part import Page, Part
from workbench.widgets.panels.edit_warnings import caution_if_outgrown

_MAX_MULTIPROCESSORS = 1024


# For each launch and size: what its code had asked for, and what was typed in its place.
_typed_over: weakref.WeakKeyDictionary[Launch, dict[str, tuple[SizeRequest, SizeRequest]]]
_typed_over = weakref.WeakKeyDictionary()


@contextmanager
def _typing(launch: Launch, name: str) -> Iterator[SizeRequest]:
    """Give the request as the user's code last left this size, and note the edit that follows."""
    edits, now = _typed_over.setdefault(launch, {}), launch.state.request
    coded, typed = edits.get(name, (now, now))
    coded = coded if getattr(typed, name) == getattr(now, name) else now
    yield coded
    edits[name] = coded, launch.state.request


def _restore_extent(launch: Launch, request: SizeRequest) -> None:
    """Set whichever of `dim` and `grid` the request has."""
    if request.dim is not None:
        launch.set_dim(request.dim)
    elif request.grid is not None:
        launch.set_grid(request.grid)


class _Readout(Part):
    """Apart from the picture, so that pointing at a cell draws only these few lines."""

    lines: list[str]

    def render(self, page: Page) -> Html:
        first, *sums = self.lines
        return div(
            "wb-readout", tag("b", "", first), *(div("", line) for line in sums), role="status"
        )


class BoundsView(Part):
    edits = True

    def __init__(self, subject: Launch | Bounds, indexed: bool = True) -> None:
        """Unless `indexed`, how threads map to work is not known, and so is not shown."""
        super().__init__()
        shaping = subject.state.build.compiled_sizes if isinstance(subject, Launch) else None
        self._indexed = indexed and not (shaping and shaping.programs)
        self._subject, self._readout = subject, _Readout()
        self._zoom: Zoom | None = None
        self._multiprocessors: int | None = None

    @property
    def _bounds(self) -> Bounds:
        return self._subject.bounds if isinstance(self._subject, Launch) else self._subject

    @property
    def _launch(self) -> Launch:
        assert isinstance(self._subject, Launch)
        return self._subject

    @property
    def zoom(self) -> Zoom:
        """It goes back to where the work runs out whenever the bounds change."""
        if self._zoom is None or self._zoom.bounds != self._bounds:
            self._zoom = Zoom.of(self._bounds, self._zoom.level if self._zoom else "grid")
        return self._zoom

    @property
    def summary(self) -> str:
        bounds = self._bounds
        return f"{count(bounds.blocks, 'block')} of {count(prod(bounds.block), 'thread')}"

    def on_dim(self, text: str) -> None:
        launch, before = self._launch, self._bounds.size
        with _typing(launch, "dim") as coded:
            if text.strip():
                launch.set_dim(entries.sizes("dim", text))
            else:
                _restore_extent(launch, coded)
        caution_if_outgrown(launch, "dim", before, launch.bounds.size)

    def on_programs(self, text: str) -> None:
        launch = self._launch
        with _typing(launch, "grid") as coded:
            if text.strip():
                launch.set_grid(entries.sizes("programs", text))
            else:
                _restore_extent(launch, coded)

    def on_block(self, text: str) -> None:
        """Where the config decides the block, it goes on doing so, and can still be tuned."""
        launch, sizes = self._launch, entries.sizes("block", text) if text.strip() else ()
        warps, spare = divmod(sizes[0], WARP_SIZE) if len(sizes) == 1 else (0, 0)
        with _typing(launch, "block_dim") as coded:
            by_name = "block_dim" in launch.config.kwargs
            if coded.block_dim is None and warps and not (spare or by_name):
                launch.state = launch.state.with_config(
                    launch.config.replace(num_warps=warps), block_dim=None
                )
            else:
                launch.block_dim = sizes or coded.block_dim

    # An event of its own, so that the slider never shows what was refused in the box.
    on_slide = on_block

    def on_max_blocks(self, text: str) -> None:
        self._launch.max_blocks = entries.count("max_blocks", text.strip() or "0", least=0)

    def on_cluster(self, text: str) -> None:
        self._launch.cluster_dim = entries.sizes("cluster", text) if text.strip() else None

    def on_multiprocessors(self, text: str) -> None:
        given = text.strip()
        self._multiprocessors = (
            entries.count("SMs", given, 1, _MAX_MULTIPROCESSORS) if given else None
        )

    def on_level(self, level: str) -> None:
        if level in self.zoom.levels:
            self._zoom = replace(self.zoom, level=level)

    def on_out(self) -> None:
        zoom = self.zoom
        if zoom.level == "grid":
            self._zoom = replace(zoom, depth=max(zoom.depth - 1, 0))
        else:
            self.on_level(zoom.levels[zoom.levels.index(zoom.level) - 1])

    def on_zoom(self, pane: str, number: str) -> None:
        self._zoom = self.zoom.into(pane, int(number))

    def on_point(self, pane: str, number: str) -> Part:
        cell = self.zoom.cell(pane, int(number)) or self.zoom.thread
        self._readout.lines = (
            self._explained(cell) if isinstance(cell, Thread) else explain_blocks(self.zoom, cell)
        )
        return self._readout

    def _explained(self, thread: Thread) -> list[str]:
        lines = explain_thread(thread)
        return lines if self._indexed else [lines[0].rpartition(",")[0]]

    def render(self, page: Page) -> Html:
        bounds, launch = self._bounds, isinstance(self._subject, Launch)
        top = join([self._controls(page) if launch else "", facts(bounds_facts(bounds))])
        if not bounds.threads:
            return join([top, note("There is no work, so nothing runs.")])
        zoom = self.zoom
        self._readout.lines = self._explained(zoom.thread)
        levels = page.tabs(
            "level", {name: name.title() for name in zoom.levels}, zoom.level, "wb-steps"
        )
        out = page.button("Zoom out", "out", off=zoom.level == "grid" and not zoom.depth)
        looping = bounds.passes > 1 and "lane" not in zoom.panes
        return join(
            [
                top,
                page.bar(
                    levels,
                    out,
                    tag("span", "wb-dim", "Point at a cell to read it, and click to zoom in."),
                ),
                page.plot("bounds", panes(zoom), css="wb-panes"),
                page.embed(self._readout),
                page.plot("passes", [passes(bounds)]) if looping else "",
                page.plot_or_reason(
                    "waves", lambda: [waves_of(self._launch, self._multiprocessors)]
                )
                if launch
                else "",
            ]
        )

    def _controls(self, page: Page) -> Html:
        launch = self._launch
        geometry, shaping, bounds = (
            launch.state.geometry,
            launch.state.build.compiled_sizes,
            launch.bounds,
        )
        name, sizes = "dim", bounds.shape[:-1] if shaping and shaping.tiled else bounds.shape
        if shaping and shaping.programs:
            name, sizes = (
                "programs",
                (bounds.grid[0] // bounds.cluster[0], *bounds.grid[1 : len(sizes)]),
            )
        dim = entries.sizes_text(sizes)
        slider = page.entry(
            "threads a block",
            "slide",
            None,
            str(geometry.block_dim[0]),
            type="range",
            min=WARP_SIZE,
            max=launch.state.build.function.max_threads,
            step=WARP_SIZE,
            data_eager="",
        )
        multiprocessors = self._multiprocessors or multiprocessors_of(launch)
        return page.bar(
            page.field(name, name, dim, max(len(dim), 11)),
            page.field(
                "block",
                "block",
                entries.sizes_text(geometry.block_dim),
                4 * len(geometry.block_dim) + 2,
            ),
            # Where the block is compiled in, each step of a slider would be a compile.
            slider if len(geometry.block_dim) == 1 and not shaping else "",
            page.field("max_blocks", "max_blocks", str(launch.max_blocks or ""), 6, "none")
            if name == "dim"
            else "",
            page.field(
                "cluster",
                "cluster",
                entries.sizes_text(geometry.cluster_dim),
                4 * len(geometry.cluster_dim),
            ),
            page.field("SMs", "multiprocessors", str(multiprocessors), 4),
        )
