"""The headers that a source includes, read once, so that later edits cannot reach its kernel."""

from __future__ import annotations

import codecs
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workbench.errors import ArgumentValueError, FileAccessError

MAX_FILE_BYTES = 64 << 20
STANDARD_HEADERS = Path(__file__).parent / "include"

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\b[ \t]*(?:[<"]([^>"\n]+)[>"])?', re.MULTILINE)
_DEFINITION = re.compile(r"^([ \t]*#[ \t]*(?:define|undef)[ \t]+)(\w+)", re.MULTILINE)


def read_file(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileAccessError(f"Cannot read {what} '{path}': {cause}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ArgumentValueError(f"The size of {what} '{path}' is over the limit of 64 MiB.")
    return data


def read_source(path: Path, what: str) -> str:
    data = read_file(path, what)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Bytes that are not UTF-8 belong in comments, where losing them changes nothing.
    return normalized(data.decode("utf-16" if wide else "utf-8", errors="replace"), f"'{path}'")


def normalized(text: str, what: str) -> str:
    """Remove what one compiler or the other would reject, and keep the line numbers."""
    if "\0" in text:
        raise ArgumentValueError(f"{what} holds NUL bytes. Save it as UTF-8 text.")
    if len(text) > MAX_FILE_BYTES:
        raise ArgumentValueError(f"{what} is over the limit of 64 MiB.")
    # Code copied from a web page often has no-break spaces.
    text = text.removeprefix("\ufeff").replace("\u00a0", " ")
    return re.sub(r"\r\n?", "\n", text).encode(errors="replace").decode()


def yielding_to(macros: Collection[str], text: str) -> str:
    """Rename the text's own definitions of these macros, so that the ones given to us hold."""
    return _DEFINITION.sub(lambda m: f"{m[1]}__wb_own_{m[2]}" if m[2] in macros else m[0], text)


def display_name(path: Path) -> str:
    """Return a file name that both compilers print unchanged."""
    return re.sub(r"[^\w. +-]", "_", path.name, flags=re.ASCII)


@dataclass(frozen=True)
class Headers:
    """`complete` is false if an include could not be followed, as with `#include MACRO`."""

    folders: tuple[Path, ...]
    files: tuple[tuple[Path, str], ...]
    complete: bool

    @classmethod
    def of(
        cls, source: str, folders: Sequence[Path] = (), given: Mapping[Path, str] | None = None
    ) -> Headers:
        """Read every header in the folders that the source may include, at any depth.

        The `given` ones stand in for files.
        """
        search = (*(Path(os.path.abspath(folder)) for folder in folders), STANDARD_HEADERS)
        found: dict[Path, str] = {}
        pending: list[tuple[str, tuple[Path, ...]]] = [(source, ())]
        complete = True
        while pending:
            text, beside = pending.pop()
            for name in _INCLUDE.findall(text):
                complete &= bool(name) and not os.path.isabs(name)
                for folder in (*beside, *search):
                    path = Path(os.path.abspath(folder / name))
                    if path in found:
                        continue
                    if given and path in given:
                        found[path] = given[path]
                    elif os.path.isfile(folder / name):
                        found[path] = read_source(folder / name, "the header")
                    if path in found:
                        pending.append((found[path], (path.parent,)))
        return cls(search, tuple(found.items()), complete)

    @contextmanager
    def include_options(
        self, macros: Collection[str], edited: Sequence[tuple[Path, str]]
    ) -> Iterator[list[str]]:
        """Lay the headers out in a temporary folder, and give the -I options that find them.

        The compiler reads the `edited` ones in place of the files.
        """
        with tempfile.TemporaryDirectory(prefix="workbench-") as root:

            def mirrored(path: Path) -> Path:
                return Path(root, *path.parts[1:])

            for folder in self.folders:
                mirrored(folder).mkdir(parents=True, exist_ok=True)
            for path, text in dict((*self.files, *edited)).items():
                mirrored(path).parent.mkdir(parents=True, exist_ok=True)
                body = f'#line 1 "{display_name(path)}"\n{yielding_to(macros, text)}\n'
                mirrored(path).write_bytes(body.encode())
            # The real folders come last, for what a toolkit header or a macro includes.
            # Ours may lie elsewhere on the machine that compiles.
            real = () if self.complete else self.folders[:-1]
            folders = (*map(mirrored, self.folders), *real, STANDARD_HEADERS)
            yield [f"-I{folder}" for folder in folders]
