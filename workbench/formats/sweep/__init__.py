"""The file of a sweep, and its exports to other tools."""
