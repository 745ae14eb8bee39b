"""The panel of each kind of object, and the parts of those panels."""
