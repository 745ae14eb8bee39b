"""Kernels that are known only as a cubin: lifted ones, other libraries' nodes, and saved ones."""
