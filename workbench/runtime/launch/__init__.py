"""Turns a kernel, its arguments and its sizes into a launch, and runs it."""
