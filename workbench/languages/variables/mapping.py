"""A source's variables, as Python reads and sets them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench.devices.interfaces.function import Function
from workbench.errors import ArgumentTypeError, ArgumentValueError, UnknownNameError
from workbench.languages.variables.contents import Value
from workbench.languages.variables.values import as_bytes, dtype_of
from workbench.languages.variables.variable_set import VariableSet
from workbench.model.launch.types import CType, pointer_depth
from workbench.support.text import suggestion


class Variables(Mapping[str, np.ndarray[Any, Any]]):
    """Reading one gives a read-only NumPy copy. Reading and setting both wait for queued work.

    kernel.variables["mask"] = [1, 2, 1]
    """

    def __init__(self, name: str, variable_set: VariableSet, function: Function) -> None:
        self._name, self._variable_set, self._function = name, variable_set, function
        declared = sorted(function.declarations.items())
        self._types = {name: each.type for name, each in declared if not each.local}

    def _type(self, name: str) -> CType:
        if name not in self._types:
            raise UnknownNameError(
                f"Kernel '{self._name}' has no variable {name!r}.{suggestion(name, self._types)} "
                f"It has: {', '.join(self._types) or 'none'}. Only __device__ and __constant__ "
                "variables count that are not const, and not inside a function."
            )
        return self._types[name]

    def __getitem__(self, name: str) -> Any:
        dtype = dtype_of(self._type(name))
        data, problem = self._variable_set.read(self._function, name)
        if problem:
            raise ArgumentValueError(
                f"Kernel '{self._name}': variable '{name}' has no value in this config: {problem}."
            )
        return np.frombuffer(data, dtype)[0]

    def __setitem__(self, name: str, value: Any) -> None:
        ctype = self._type(name)
        what = f"Kernel '{self._name}': variable '{name}' ({ctype.name})"
        if pointer_depth(ctype):
            raise ArgumentTypeError(f"{what} holds a pointer. Pass the array as an argument.")
        self._variable_set.assign(name, Value.whole(ctype, as_bytes(what, ctype, value)))

    def __contains__(self, name: object) -> bool:
        return name in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}: {each.name}" for name, each in self._types.items())
        return f"<Variables of {self._name}: {listed or 'none'}>"
