"""CUDA C++, from text, a file or a `cupy.RawKernel`."""
