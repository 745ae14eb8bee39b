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
from workbench.views.charts.bounds import panes, passes
from workbench.views.launch.resources import multiprocessors_of, waves_of
from workbench.views.launch.thread_indices import explain_blocks, explain_thread, thread_position
from workbench.views.launch.zoom import Zoom
from workbench.views.markup import div, key_values, note, tag
from workbench.views.summaries import bounds_summary
from workbench.widgets.core import entries
from workbench.widgets.core.part import Fragments, Page, Part
from workbench.widgets.sections.edit_warnings import warn_if_past_array_end

_MAX_SMS = 1024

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
    """The text under the picture. It is a part, so that pointing at a cell redraws only this."""

    lines: list[str]

    def render(self, page: Page) -> Fragments:
        first, *formulas = self.lines
        lines = (div("", line) for line in formulas)
        yield div("wb-readout", tag("b", "", first), *lines, role="status")


class BoundsView(Part):
    edits = True

    def __init__(self, subject: Launch | Bounds, indexed: bool = True) -> None:
        """Unless `indexed`, how threads map to work is not known, and so is not shown."""
        super().__init__()
        compiled = subject.state.build.compiled_sizes if isinstance(subject, Launch) else None
        self._indexed = indexed and not (compiled and compiled.programs)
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
        """The place in view. It returns to the last busy thread when the bounds change."""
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
        warn_if_past_array_end(launch, "dim", before, launch.bounds.size)

    def on_programs(self, text: str) -> None:
        launch = self._launch
        with _typing(launch, "grid") as coded:
            if text.strip():
                launch.set_grid(entries.sizes("programs", text))
            else:
                _restore_extent(launch, coded)

    def on_block(self, text: str) -> None:
        """Set the block. Where the config decides it, set the config, so it stays tunable."""
        launch, sizes = self._launch, entries.sizes("block", text) if text.strip() else ()
        warps, spare = divmod(sizes[0], WARP_SIZE) if len(sizes) == 1 else (0, 0)
        with _typing(launch, "block_dim") as coded:
            by_name = "block_dim" in launch.config.kwargs
            if coded.block_dim is None and warps and not (spare or by_name):
                config = launch.config.replace(num_warps=warps)
                launch.state = launch.state.with_config(config, block_dim=None)
            else:
                launch.block_dim = sizes or coded.block_dim

    # An event of its own, so that the slider never shows what was refused in the box.
    on_slide = on_block

    def on_max_blocks(self, text: str) -> None:
        self._launch.max_blocks = entries.count("max_blocks", text.strip() or "0", least=0)

    def on_cluster(self, text: str) -> None:
        self._launch.cluster_dim = entries.sizes("cluster", text) if text.strip() else None

    def on_multiprocessors(self, text: str) -> None:
        self._multiprocessors = entries.count("SMs", text, 1, _MAX_SMS) if text.strip() else None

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
        return explain_thread(thread) if self._indexed else [thread_position(thread)]

    def render(self, page: Page) -> Fragments:
        bounds, is_launch = self._bounds, isinstance(self._subject, Launch)
        if is_launch:
            yield page.bar(*self._controls(page))
        yield key_values(bounds_summary(bounds))
        if not bounds.threads:
            yield note("There is no work, so nothing runs.")
            return
        zoom = self.zoom
        self._readout.lines = self._explained(zoom.thread)
        yield page.bar(
            page.tabs("level", {n: n.title() for n in zoom.levels}, zoom.level, "wb-steps"),
            page.button("Zoom out", "out", off=zoom.level == "grid" and not zoom.depth),
            tag("span", "wb-dim", "Point at a cell to read it, and click to zoom in."),
        )
        yield page.plot("bounds", panes(zoom), css="wb-panes")
        yield page.embed(self._readout)
        if bounds.passes > 1 and "lane" not in zoom.panes:
            yield page.plot("passes", [passes(bounds)])
        if is_launch:
            launch, multiprocessors = self._launch, self._multiprocessors
            yield page.plot_or_reason("waves", lambda: [waves_of(launch, multiprocessors)])

    def _controls(self, page: Page) -> Fragments:
        launch, bounds = self._launch, self._bounds
        geometry, build = launch.state.geometry, launch.state.build
        compiled, block, cluster = build.compiled_sizes, geometry.block_dim, geometry.cluster_dim
        name, sizes = "dim", bounds.shape[:-1] if compiled and compiled.tiled else bounds.shape
        if compiled and compiled.programs:
            name = "programs"
            sizes = (bounds.grid[0] // bounds.cluster[0], *bounds.grid[1 : len(sizes)])
        dim = entries.sizes_text(sizes)
        yield page.field(name, name, dim, max(len(dim), 11))
        yield page.field("block", "block", entries.sizes_text(block), 4 * len(block) + 2)
        # Where the block is compiled in, each step of a slider would be a compile.
        if len(block) == 1 and not compiled:
            steps = {"min": WARP_SIZE, "max": build.function.max_threads, "step": WARP_SIZE}
            slider = {"type": "range", **steps, "data_eager": ""}
            yield page.entry("threads per block", "slide", None, str(block[0]), **slider)
        if name == "dim":
            yield page.field("max_blocks", "max_blocks", str(launch.max_blocks or ""), 6, "none")
        yield page.field("cluster", "cluster", entries.sizes_text(cluster), 4 * len(cluster))
        multiprocessors = self._multiprocessors or multiprocessors_of(launch)
        yield page.field("SMs", "multiprocessors", str(multiprocessors), 4)
