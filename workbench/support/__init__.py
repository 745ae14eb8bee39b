"""Helpers that know nothing of kernels: text, numbers, files' fields, threads and processes."""
