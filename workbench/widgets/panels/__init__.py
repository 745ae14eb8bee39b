"""The panel of each type that has its own, the plain panel, and the whole workbench."""
