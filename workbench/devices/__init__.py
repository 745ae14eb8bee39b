"""The device interface, and the CUDA and CPU devices behind it."""
