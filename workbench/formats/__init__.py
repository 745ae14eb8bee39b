"""The files that Kernel Workbench reads and writes."""
