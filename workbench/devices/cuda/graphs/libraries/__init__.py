"""Other libraries in a capture: each goes on its stream, and allocates for its graph."""
