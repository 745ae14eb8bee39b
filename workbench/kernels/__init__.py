"""The language interface, one module per language, and the registry."""
