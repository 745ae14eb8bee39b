"""The headers that a source includes, read once, so that later edits cannot reach its kernel."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workbench.errors import ArgumentValueError, FileAccessError
from workbench.support.decoding import decoded

MAX_FILE_BYTES = 64 << 20
STANDARD_HEADERS = Path(__file__).parent / "include"

_GAP = r"(?:[ \t]|/\*.*?\*/|\\\n)*+"
_DIRECTIVE = re.compile(rf"(?:^|\*/)[ \t]*#{_GAP}(\w+){_GAP}((?:\\\n|.)*)", re.MULTILINE)
_HEADER_NAME = re.compile(r'[<"]([^>"\n]+)[>"]')
_CALL = re.compile(r'\b(\w++)[\s\\]*+\([\s\\]*+(?:[<"]([^>"\n]+)[>"]|(?=\w))')
_PROBES = ("__has_include", "__has_include_next")
_DEFINITION = re.compile(r"^([ \t]*#[ \t]*(?:define|undef)[ \t]+)(\w+)", re.MULTILINE)


def _first_bytes(path: Path, count: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileAccessError(f"Cannot read {what} '{path}': {cause}.") from error


def read_file(path: Path, what: str) -> bytes:
    data = _first_bytes(path, MAX_FILE_BYTES + 1, what)
    if len(data) > MAX_FILE_BYTES:
        raise ArgumentValueError(f"The size of {what} '{path}' is over the limit of 64 MiB.")
    return data


def read_source(path: Path, what: str) -> str:
    return normalized(decoded(read_file(path, what)), f"'{path}'")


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


def with_found_pre_includes(options: Iterable[str], folders: Sequence[Path]) -> tuple[str, ...]:
    """Spell each pre-include as `--pre-include=` and a whole path, which both compilers find."""
    result, words = [], iter(options)
    for option in words:
        if match := re.fullmatch(r"(?:--pre-include|-include)(?:[= ](.*))?", option):
            name = match[1] or next(words, "")
            places = (folder / name for folder in (Path.cwd(), *folders))
            option = f"--pre-include={next(filter(os.path.isfile, places), name)}"
        result.append(option)
    return tuple(result)


@cache
def standard_headers_digest() -> str:
    """Hash our own headers, which a source gets even without including them."""
    files = [(path.name, path.read_bytes()) for path in sorted(STANDARD_HEADERS.iterdir())]
    return hashlib.sha256(repr(files).encode()).hexdigest()


class _Mentions:
    """Finds the headers that texts include or ask about. "" is one whose name a macro gives."""

    def __init__(self) -> None:
        self._probes, self._called_with_macro = set(_PROBES), set[str]()

    def in_text(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each header's name, and what an #include opens it with. That is "" if none does."""
        for directive, rest in _DIRECTIVE.findall(text):
            if directive in ("include", "include_next", "import", "embed"):
                yield (named[1] if (named := _HEADER_NAME.match(rest)) else ""), rest[:1] or "<"
            elif directive in ("if", "elif"):
                # Whatever takes a header's name in a condition stands for __has_include.
                calls = _CALL.findall(rest)
                yield from ((name, "") for _, name in calls if name)
                self._called_with_macro.update(called for called, name in calls if not name)
            elif directive == "define" and any(probe in rest for probe in self._probes):
                calls = [each for each in _CALL.findall(rest) if each[0] in self._probes]
                yield from ((name, "") for _, name in calls if name)
                if calls:
                    self._probes.add(re.split(r"\W", rest, maxsplit=1)[0])

    @property
    def asks_by_macro(self) -> bool:
        return not self._probes.isdisjoint(self._called_with_macro)


def _is_executable(path: Path) -> bool:
    """One that was built from vector.cu is called vector, as a standard header is."""
    return not path.suffix and _first_bytes(path, 4, "the header") == b"\x7fELF"


def _refuse_if_hidden(name: str, search: Sequence[Path], found: Mapping[Path, str]) -> None:
    """We look beside the source first for every include, and nvcc only for its own quoted ones."""
    beside, *others = (Path(os.path.abspath(folder / name)) for folder in search)
    meant = next((path for path in others[:-1] if path in found), beside)
    if beside in found and found[beside] != found[meant]:
        raise ArgumentValueError(
            f"The header '{name}' could be '{meant}', which nvcc would take, or '{beside}', which "
            "lies beside the source. Rename one, or include it by a path that tells them apart."
        )


@dataclass(frozen=True)
class Headers:
    """`complete` is false if a header could not be followed, as with `#include MACRO`.

    `present` are the names for which `__has_include` finds one of the `files`.
    """

    folders: tuple[Path, ...]
    files: tuple[tuple[Path, str], ...]
    complete: bool
    present: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, source: str, folders: Sequence[Path] = (), given: Mapping[Path, str] | None = None
    ) -> Headers:
        """Read every header in the folders that the source may include or ask about.

        The `given` ones stand in for files.
        """
        search = (*(Path(os.path.abspath(folder)) for folder in folders), STANDARD_HEADERS)
        found: dict[Path, str] = {}
        pending: list[tuple[str, tuple[Path, ...]]] = [(source, ())]
        mentions, complete, present = _Mentions(), True, set[str]()
        while pending:
            text, beside = pending.pop()
            for name, bracket in mentions.in_text(text):
                # A stored source was saved with all the headers that it found by asking.
                if bracket or given is None:
                    complete &= bool(name) and not os.path.isabs(name)
                for folder in (*beside, *search):
                    path = Path(os.path.abspath(folder / name))
                    if path not in found:
                        if given and path in given:
                            found[path] = given[path]
                        elif os.path.isfile(folder / name) and not _is_executable(folder / name):
                            found[path] = read_source(folder / name, "the header")
                        else:
                            continue
                        pending.append((found[path], (path.parent,)))
                    if not bracket:
                        present.add(name)
                at_hand = bracket == '"' and all(os.path.isfile(each / name) for each in beside)
                if bracket and not at_hand and given is None:
                    _refuse_if_hidden(name, search, found)
        complete &= given is not None or not mentions.asks_by_macro
        return cls(search, tuple(found.items()), complete, tuple(sorted(present)))

    @property
    def search_order(self) -> list[Path]:
        """The folders that hold any of the files. The first to have a name hides the others."""
        return [f for f in self.folders if any(path.is_relative_to(f) for path, _ in self.files)]

    @contextmanager
    def include_options(
        self, macros: Collection[str], edited: Sequence[tuple[Path, str]]
    ) -> Iterator[list[str]]:
        """Give the -I options for the `laid_out` headers and our stand-ins for standard ones."""
        with self.laid_out(macros, edited) as (own, stand_ins):
            yield [f"-I{folder}" for folder in (*own, *stand_ins)]

    @contextmanager
    def laid_out(
        self, macros: Collection[str], edited: Sequence[tuple[Path, str]] = ()
    ) -> Iterator[tuple[list[Path], list[Path]]]:
        """Write the headers to a temporary folder, with the `edited` ones in place of the files.

        Give the folders to search, and apart from them those of the stand-ins, which would hide
        the real standard headers from a compiler that has them.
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
            *own, stand_ins = map(mirrored, self.folders)
            yield [*own, *real], [stand_ins, STANDARD_HEADERS]
