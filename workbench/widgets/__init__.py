"""Panels. Each is a tree of parts that write HTML and answer events, shown by one widget."""
