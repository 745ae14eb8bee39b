"""NVIDIA GPUs, through CuPy, NVRTC and the driver API."""
