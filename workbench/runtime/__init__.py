"""Kernels, launches, graphs and the recorder, on any device and in any language."""
