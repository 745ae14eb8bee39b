"""Test data for a check's last case. The earlier ones have numbers that are easy to follow."""

import numpy as np


def irregular(*shape: int) -> np.ndarray:
    """Return floats of both signs and in no order. They are eighths, so their sums are exact."""
    return (np.random.default_rng(0).integers(-99, 100, shape) / 8).astype("float32")
