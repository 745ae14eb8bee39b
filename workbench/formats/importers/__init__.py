"""A reader for each foreign format. Each gives sweeps, and none evaluates a file's text."""
