"""Arguments whose bytes a device makes from an array, as it does for a tensor map.

Such bytes cannot be copied to another array or process. So a launch keeps the array and the
settings, and encodes them again for each config and for each copy of the array.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from workbench.model.launch.types import CType

if TYPE_CHECKING:
    from workbench.model.launch.buffer import Buffer

# By class name, which is what a launch file calls them.
KINDS: dict[str, type[EncodedArray]] = {}


@dataclass(frozen=True, eq=False)
class EncodedArray(ABC):
    """An array with its settings, which are a subclass's fields.

    A setting is a number, text, None or a tuple of them, or else a function of `meta`.
    """

    # How many bytes of the packet it fills, and the C type of such a parameter.
    size: ClassVar[int]
    parameter_type: ClassVar[str]
    # Whether a kernel can write the array through it.
    writable: ClassVar[bool]

    array: Any

    def __init_subclass__(cls) -> None:
        if "parameter_type" in vars(cls):
            KINDS[cls.__name__] = cls

    def __post_init__(self) -> None:
        # The caller could change a list later.
        for name, value in self.settings().items():
            if isinstance(value, list) or getattr(value, "ndim", 0) == 1:
                object.__setattr__(self, name, tuple(value))

    @classmethod
    @abstractmethod
    def fits(cls, ctype: CType) -> bool:
        """Tell whether a parameter or a member of this type can take it."""

    @abstractmethod
    def checked(self, what: str, buffer: Buffer) -> Self:
        """Return it with each setting spelt out for the array in `buffer`, or raise.

        Its settings are no functions by now. `buffer` is all that the array spans. The result must
        do the same for a flat array of that span, since that is what a file keeps.
        """

    @abstractmethod
    def summary(self) -> str:
        """Return a few words on the checked settings, for the packet's table."""

    def settings(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    def fixed_settings(self) -> tuple[tuple[str, Any], ...]:
        """Return the settings that do not follow a config, without the array's `layout`.

        A config that is right with these may be wrong with others, such as another box.
        """
        return tuple(
            (name, value)
            for name, value in self.settings().items()
            if not (value is None or callable(value) or name == "layout")
        )

    def on(self, array: Any) -> Self:
        """Return the same settings with another array."""
        return replace(self, array=array)


class Encoded(NamedTuple):
    """What a device made. The bytes hold for as long as `owner` lives, if they need one.

    If `copied`, each launch copies the array to or from that owner, which is not the kernel's time.
    """

    data: bytes
    owner: Any = None
    copied: bool = False


class Encoding(NamedTuple):
    """How a reference's bytes are made. Neither `given` nor `checked` has the array.

    `checked` is for the launch's config, whose functions `read` these names in `meta`. It gave
    `encoded`, for the array at `address`. Those are filled in when the packet is laid out.
    """

    given: EncodedArray
    checked: EncodedArray | None = None
    read: frozenset[str] = frozenset()
    encoded: Encoded | None = None
    address: int = 0

    @property
    def functions(self) -> list[str]:
        """The names of the settings that are functions of `meta`."""
        return [name for name, value in self.given.settings().items() if callable(value)]
