"""Sends a launch to the driver with as little Python as possible."""
