"""Launches, graphs, the recorder and the timer."""
