"""The CPU device: an emulator that runs CUDA C++ with no GPU."""
