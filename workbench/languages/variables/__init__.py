"""A source's `__device__` and `__constant__` variables: one set, whatever the kernel or config."""

from workbench.languages.variables.mapping import Variables
from workbench.languages.variables.variable_set import VariableSet

__all__ = ["VariableSet", "Variables"]
