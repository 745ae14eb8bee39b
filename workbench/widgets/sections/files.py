"""The Save and Export buttons of a result's panel."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

from workbench.errors import ArgumentValueError
from workbench.formats import registry
from workbench.formats.exporters.csv_table import write_frame
from workbench.formats.paths import regular_path
from workbench.formats.saving import choose_writer, write_file
from workbench.model.display import Tabular
from workbench.views.markup import div, note
from workbench.widgets.core.page import Page, Rendering
from workbench.widgets.core.part import Download, Fragments, Part
from workbench.widgets.core.tasks import Task, TaskPart
from workbench.widgets.report import html_report

_EXPORTS = {
    "html": "Web page",
    "csv": "Table, as CSV",
    "png": "Plot, as PNG",
    "chrome": "Chrome trace",
    "t4": "T4 results",
    "triton": "Triton configs",
    "python": "Python module",
    "header": "C++ header",
}


class WithFiles(TaskPart):
    """Puts the buttons on the panel `inner`. They are for its `result`, or else for `subject`.

    Save writes a file where the kernel runs. Export gives one to the browser. `name_of` gives a
    result's title.
    """

    def __init__(self, inner: Part, subject: object, name_of: Callable[[object], str]) -> None:
        super().__init__()
        self._inner, self._subject, self._name_of = inner, subject, name_of
        self._menu, self._path = "", ""
        self._in_the_way: Path | None = None
        self._saved: Path | None = None

    @property
    def _target(self) -> object:
        result = self._inner.result
        return self._subject if result is None else result

    @property
    def _stem(self) -> str:
        return re.sub(r"[^\w-]+", "-", self._name_of(self._target))[:80].strip("-") or "result"

    def _writers(self, target: object) -> dict[str, registry.Writer]:
        """Return a result's own writers by format, and those that any panel has."""
        found = {each.name: each for each in registry.writers() if isinstance(target, each.types)}
        general = [("html", "a web page", self._write_page), ("png", "a picture", self._write_plot)]
        if isinstance(target, Tabular):
            general.insert(1, ("csv", "CSV", lambda _, file: write_frame(target.to_frame(), file)))
        for name, description, write in general:
            writer = registry.Writer(name, description, type(target), write, (f".{name}",))
            found.setdefault(name, writer)
        return found

    def _write_page(self, target: object, file: BinaryIO) -> None:
        page = html_report(self._inner, self._name_of(target))
        file.write(page.encode(errors="backslashreplace"))

    def _shown(self) -> Rendering:
        rendering = Rendering(live=True)
        rendering.embed(self._inner)
        return rendering

    def _write_plot(self, _: object, file: BinaryIO) -> None:
        from workbench.views.charts.figure import figure_of

        if not (plots := self._shown().plots):
            raise ArgumentValueError("No plot is on show. Open a tab that has one.")
        figure_of(next(iter(plots.values()))()).savefig(file, format="png", dpi=192)

    def on_menu(self, name: str) -> None:
        self._menu = "" if name == self._menu else name
        self._in_the_way = self._saved = None
        self._path = self._stem + next(iter(self._writers(self._target).values())).all_suffixes[0]

    def on_path(self, text: str) -> None:
        self._path, self._in_the_way, self._saved = text, None, None

    def on_save(self) -> Task | None:
        """A file that is there is replaced only by a second press, which says so."""
        path, target = regular_path(self._path.strip()), self._target
        for part in self._shown().parts.values():
            for name, text, _ in part.refused.values():
                raise ArgumentValueError(
                    f"Nothing was saved, since {text!r} was refused for {name}."
                )
        # A name such as x.wbl is for the launch, whatever tab is open.
        own = self._writers(self._subject).get(registry.NATIVE)
        if own and path.name.lower().endswith(own.all_suffixes):
            target = self._subject
        known = list(self._writers(target).values())
        writer = choose_writer(known, target, path.name, default=known[0].name)
        if path.exists() and self._in_the_way != path:
            self._in_the_way = path
            return None
        self._in_the_way = self._saved = None
        self.task = Task("save", partial(self._save, target, path, writer), self)
        return self.task

    def _save(self, target: object, path: Path, writer: registry.Writer) -> None:
        write_file(target, path, writer)
        self._saved = path.absolute()

    def on_export(self, name: str) -> Download:
        writer, file = self._writers(self._target)[name], io.BytesIO()
        if writer.check:
            writer.check(self._target)
        writer.write(self._target, file)
        self._menu = ""
        return Download(self._stem + writer.all_suffixes[0], file.getvalue())

    def render(self, page: Page) -> Fragments:
        if page.live:
            save = page.button("Save", "menu", "save", hint="Write a file where the kernel runs.")
            export = page.button("Export", "menu", "export", hint="Download it in another format.")
            menu = div("wb-menu", *self._menu_contents(page)) if self._menu else ""
            yield div("wb-files", save, export, menu)
        yield page.embed(self._inner)

    def _menu_contents(self, page: Page) -> Fragments:
        if type(self._target) is not type(self._subject):
            yield note("This is for the result in the open tab.")
        if self._menu == "export":
            writers = self._writers(self._target)
            for name, words in _EXPORTS.items():
                yield page.button(words, "export", name) if name in writers else ""
            yield page.messages()
            return
        words = "Saving…" if self.running else "Replace" if self._in_the_way else "Save file"
        yield page.bar(
            page.field("file", "path", self._path, 30),
            page.button(words, "save", css="wb-run", off=self.running),
        )
        if self._in_the_way:
            yield note("There is already a file of that name.")
        elif self._saved:
            yield note(f"Saved as {self._saved}")
