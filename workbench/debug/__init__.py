"""`wb.check` and `wb.trace`, which run a copy of a launch under the CPU device's sanitizer."""
