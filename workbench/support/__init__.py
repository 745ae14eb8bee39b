"""Helpers that know nothing of kernels: text, numbers, files' fields and interrupts."""
