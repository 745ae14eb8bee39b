"""Stops a program at one of its kernels, and finds that kernel's code and memory."""
