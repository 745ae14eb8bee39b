"""The files that Kernel Workbench reads and writes. `registry` says how to add a format."""
