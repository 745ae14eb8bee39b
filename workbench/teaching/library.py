"""`wb.library`: ready kernels, by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

from workbench.errors import UnknownNameError
from workbench.runtime.kernel import Kernel
from workbench.support.text import brief, suggestion
from workbench.teaching.catalog import examples
from workbench.teaching.example import Example


class Library(Mapping[str, Example]):
    """Maps names to examples. None is compiled or registered until it is asked for.

    For example:

        cmd = wb.library["softmax"].record()
        sweep = wb.tune(cmd, wb.library["softmax"].space)
    """

    @cached_property
    def _examples(self) -> dict[str, Example]:
        return {each.name: each for each in examples()}

    def __getitem__(self, name: str) -> Example:
        if not isinstance(name, str) or name not in self._examples:
            raise UnknownNameError(
                f"The library has no kernel {brief(name)}.{suggestion(str(name), self._examples)} "
                f"It has: {', '.join(self)}."
            )
        return self._examples[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._examples)

    def __len__(self) -> int:
        return len(self._examples)

    def register(self, *names: str) -> dict[str, Kernel]:
        """Add these kernels, or with no name all of them, to `wb.registry`, and return them."""
        return {each.name: each.register() for each in [self[name] for name in names or self]}

    def __repr__(self) -> str:
        width = max(map(len, self))
        return "\n".join(f"{name:<{width}}  {each.about}" for name, each in self.items())


library = Library()
