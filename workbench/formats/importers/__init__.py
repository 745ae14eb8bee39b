"""Readers of other tuners' results. Each gives a `Sweep`, and none evaluates a file's text."""
