"""Stream captures, and the CUDA graphs that they make."""
