"""What a language must provide to be taken by `wb.kernel`, and the list of those that are."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.interop.patches import once_imported
from workbench.languages.definition import Definition
from workbench.languages.foreign_launches import ForeignCall, Listener
from workbench.support.json_fields import Record, field
from workbench.support.text import brief


@dataclass(frozen=True)
class KernelOptions:
    """The keywords of `wb.kernel` that a language may give a meaning to.

    `config_macros` are the names that the source may leave for a config to define. With None, they
    are told from its first error.
    """

    name: str | None = None
    adjoint: str | None = None
    grid_stride: bool = False
    cluster_dim: int | tuple[int, ...] | None = None
    defines: Mapping[str, Any] | None = None
    options: Sequence[str] = ()
    config_macros: frozenset[str] | None = None

    def require_only_name(self, language: str) -> None:
        """Refuse all but `name`, in a language that has no use for the others."""
        for option, value in vars(self).items():
            if value and option != "name":
                raise ArgumentValueError(
                    f"{option}= is for CUDA C++. A {language} kernel says that itself, or takes "
                    "it from its config."
                )


class Language(ABC):
    """Recognizes sources, and makes a `Definition` of each. Subclass it, and `register` that."""

    # What `wb.kernel` takes in this language, for the error about any other source.
    sources: ClassVar[str]
    # The "language" of its kernels' records in a launch file, if they can be saved.
    file_tag: ClassVar[str | None] = None

    @abstractmethod
    def takes(self, source: object) -> bool:
        """Tell whether `source` is in this language."""

    @abstractmethod
    def define(self, source: Any, options: KernelOptions) -> Definition: ...

    def kernel_names(self, source: Any, options: KernelOptions) -> list[str]:
        """Name each kernel that the source defines, in the order in which they are written."""
        return [self.define(source, options).name]

    def guess_kernel_names(self, source: Any) -> Collection[str]:
        """Name the kernels that a source means to define, also if it does not compile."""
        return ()

    def from_record(self, record: Record, version: int) -> Definition:
        """Undo `Definition.to_record`, for a launch file of that version. Compiles nothing."""
        raise NotImplementedError

    def watch_launches(self, listener: Listener) -> AbstractContextManager[object]:
        """Report the launches that the language's own library makes, while this is entered."""
        return nullcontext()

    def launch_under_way(self) -> Callable[[], ForeignCall] | None:
        """Called inside a launch that `watch_launches` may never report, on its thread.

        If it is in this language, return a function that describes it once it is over.
        """
        return None

    def require_capturable(self) -> None:
        """Raise if its library's work would be missing from a capture."""
        return None


class LibraryLanguage(Language):
    """A language whose kernels are Python objects of another library, which the user imports."""

    library: ClassVar[str]

    def takes(self, source: object) -> bool:
        packages = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
        return self.library in packages and self.library in sys.modules

    @abstractmethod
    def wrap_launches(self, listener: Listener) -> AbstractContextManager[object]:
        """As `watch_launches`, once the library has been imported."""

    @contextmanager
    def watch_launches(self, listener: Listener) -> Iterator[None]:
        with ExitStack() as stack:

            def wrap() -> None:
                stack.enter_context(self.wrap_launches(listener))

            stack.enter_context(once_imported(self.library, wrap))
            yield


L = TypeVar("L", bound=Language)
languages: list[Language] = []


def register(kind: type[L]) -> type[L]:
    """Add a language, also as a decorator. The latest one that takes a source gets it."""
    languages.insert(0, kind())
    return kind


def unregister(kind: type[Language]) -> None:
    """Undo `register`. Kernels that were made in the language still run."""
    languages[:] = [each for each in languages if type(each) is not kind]


def find_language(source: object) -> Language | None:
    return next((each for each in languages if each.takes(source)), None)


def language_of(source: object) -> Language:
    if language := find_language(source):
        return language
    *others, last = (each.sources for each in reversed(languages) if each.sources)
    raise ArgumentTypeError(
        f"source must be {', '.join(others)}, or {last}, but got {brief(source)}."
    )


def definition_from(record: Record, version: int) -> Definition:
    """Raises `ValueError` for a damaged record."""
    tag = field(record, "language", str)
    for language in languages:
        if language.file_tag == tag:
            return language.from_record(record, version)
    raise ValueError(f"it has a kernel in the unknown language {brief(tag)}")
