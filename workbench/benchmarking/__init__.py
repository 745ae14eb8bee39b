"""Checks and times several implementations of one function, over problem sizes."""
