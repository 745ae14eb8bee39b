"""A writer for each format that is meant for other tools, or for people."""
