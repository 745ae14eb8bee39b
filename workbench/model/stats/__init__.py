"""The statistics behind intervals and comparisons."""
