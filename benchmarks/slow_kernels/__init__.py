"""Slow kernels with their fixes, and healthy ones, for `benchmarks/profiles.py`."""
