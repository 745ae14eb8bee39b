"""Compiles CUDA C++ to GPU IR with clang, adds checks to it, and builds it for the host."""
