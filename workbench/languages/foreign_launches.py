"""How a launch that another library makes reaches our logs and captures."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from workbench.devices.interfaces.compiler import Code
from workbench.languages.definition import Definition
from workbench.model.launch.config import Config


class ForeignCall(NamedTuple):
    """A launch in `wb.launch`'s terms. With `code`, the kernel is the variant that it is for.

    `sent` is the bytes of each argument as the library packed it, where it tells. It may point into
    `arrays` that are not among the values.
    """

    kernel: Definition
    device: str
    values: Sequence[Any]
    config: Config
    sizes: Mapping[str, Any]
    stream: Any = None
    adjoints: Sequence[Any] | None = None
    code: Code = None
    sent: Sequence[bytes] = ()
    arrays: Sequence[Any] = ()


class Listener(Protocol):
    def registered(self) -> Iterable[Definition]:
        """Return the registered kernels, the latest first."""

    def is_recording(self) -> bool: ...

    def is_capturing(self, device: str, stream: Any) -> bool:
        """Tell whether such work belongs to one of our captures, or is refused because of one."""

    def prepare(self, call: ForeignCall) -> Any:
        """Return the state of a launch, which has not run."""

    def run(self, launch: Any) -> None:
        """Run or capture it in the library's place."""

    def note(self, launch: Any) -> None:
        """Log what the library has run."""

    def miss(self, name: str, reason: str) -> None:
        """Report a launch that runs, but that cannot be logged."""

    def capturing_on(self) -> str | None:
        """Name the device on which this thread is capturing."""
