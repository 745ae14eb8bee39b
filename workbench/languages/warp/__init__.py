"""Warp kernels. On a GPU, a process that is only given their code does not import Warp."""
