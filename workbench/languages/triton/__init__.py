"""Triton kernels. A process that is only given their code does not import Triton."""
