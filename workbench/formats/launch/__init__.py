"""The file of a launch or a graph."""
