"""A program's source files, and the compiler options that it is built with."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workbench.devices.compiling.headers import Headers, display_name
from workbench.errors import ArgumentTypeError, ArgumentValueError, WorkbenchError
from workbench.languages.cuda_cpp.program import users_headers
from workbench.languages.cuda_cpp.source import Source, load_source, without_comments
from workbench.support.text import brief

Given = str | os.PathLike[str]

SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_HEADER_SUFFIXES = (".h", ".hpp", ".cuh")
# More would be those of a library.
_MAX_HEADERS = 50
_TAKES_A_VALUE = re.compile(
    r"--?(?:arch|gencode|code|std|rdc|ccbin|maxrregcount|default-stream|fmad|ftz|prec-div|prec-sqrt)"
)
_MAIN = re.compile(r"\b(?:int|void|auto)\s+main\s*\(")


def has_main(text: str) -> bool:
    return _MAIN.search(without_comments(text)) is not None


@dataclass(frozen=True)
class SourceFile:
    source: Source

    @property
    def suffix(self) -> str:
        return Path(self.source.filename).suffix.lower()

    def write_to(self, folder: Path, number: int, change: Callable[[str], str] = str) -> Path:
        """Write a copy for a compiler, whose messages then give the user's file and lines."""
        path = folder / f"source{number}{self.suffix}"
        text = f'#line 1 "{self.source.filename}"\n{change(self.source.text)}\n'
        path.write_text(text, encoding="utf-8")
        return path


@dataclass(frozen=True)
class Sources:
    """Each of the `options` is one word, such as "-DN=4", and folders in them are absolute.

    `own_headers` has the text of each of the user's own that the files include.
    """

    files: tuple[SourceFile, ...]
    options: tuple[str, ...]
    own_headers: Mapping[Path, str]

    @classmethod
    def of(cls, given: Given | Sequence[Given], options: str | Sequence[str]) -> Sources:
        listed = given if isinstance(given, list | tuple) else [given]
        files = [each for each in map(_read, listed) if each.suffix not in _HEADER_SUFFIXES]
        if not files:
            raise ArgumentValueError("There is no source file to run. Give the one with main().")
        for each in files:
            if each.suffix not in SUFFIXES:
                raise ArgumentValueError(
                    f"'{each.source.filename}' must end in one of {', '.join(SUFFIXES)}."
                )
        words = _joined(options)
        return cls(tuple(files), words, _headers(files, words))

    @property
    def main(self) -> Source:
        """The file with main(), or else the first."""
        every = [each.source for each in self.files]
        return next((each for each in every if has_main(each.text)), every[0])

    @property
    def texts(self) -> list[str]:
        return [each.source.text for each in self.files]

    @cached_property
    def texts_by_name(self) -> dict[str, str]:
        """The files and their headers. If two share a name, all keep their folders."""
        own = [(each.source.folder / each.source.filename, each.source.text) for each in self.files]
        headers = list(self.own_headers.items())[:_MAX_HEADERS]
        every = dict.fromkeys((Path(os.path.normpath(path)), text) for path, text in own + headers)
        paths = {path for path, _ in every}
        home = Path(os.path.normpath(self.main.folder))
        outside = [path.parent for path in paths if not path.is_relative_to(home)]
        elsewhere = Path(os.path.commonpath(outside or [home])).parent
        has_namesakes = len(set(map(display_name, paths))) < len(paths)
        found: dict[str, str] = {}
        for number, (path, text) in enumerate(every, start=1):
            root = home if path.is_relative_to(home) else elsewhere
            parts = path.relative_to(root).parts if has_namesakes else (path.name,)
            name = "/".join(display_name(Path(each)) for each in parts)
            # Texts that come from no file all have one name.
            found[f"{number}/{name}" if name in found else name] = text
        return found

    @property
    def command_name(self) -> str:
        """The program's argv[0]. Programs look for their data beside it."""
        return str(self.main.folder / Path(self.main.filename).stem)


def _read(given: object) -> SourceFile:
    if not isinstance(given, str | os.PathLike):
        raise ArgumentTypeError(
            f"wb.run needs CUDA C++ text, a path, or a list of those, but got {brief(given)}."
        )
    return SourceFile(load_source(given))


def _headers(files: Sequence[SourceFile], options: Sequence[str]) -> dict[Path, str]:
    folders = [Path(each[2:]) for each in options if each.startswith("-I")]
    found: dict[Path, str] = {}
    for source in (each.source for each in files):
        # Whether the program builds is for its compiler to say.
        with suppress(WorkbenchError):
            found |= users_headers(Headers.of(source.text, [source.folder, *folders]).files)
    return found


def _joined(options: str | Sequence[str]) -> tuple[str, ...]:
    if not isinstance(options, str | list | tuple):
        raise ArgumentTypeError(
            f"options must be a list of compiler options, but got {brief(options)}."
        )
    words, found = iter(options.split() if isinstance(options, str) else map(str, options)), []
    for word in words:
        option = word + next(words, "") if word in ("-I", "-D", "-U", "-L", "-l") else word
        if _TAKES_A_VALUE.fullmatch(word):
            option += f"={next(words, '')}"
        if option.startswith(("-I", "-L")):
            option = option[:2] + str(Path(option[2:]).expanduser().absolute())
        found.append(option)
    return tuple(found)
