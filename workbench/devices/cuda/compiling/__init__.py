"""Compiles CUDA C++ with NVRTC, and reads what it makes. None of this needs a GPU."""
