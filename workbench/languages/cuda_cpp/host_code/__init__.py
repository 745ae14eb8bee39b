"""Leaves the host code out of a whole .cu file, since neither compiler can take it.

`tokens`, `conditions` and `macros` read a file, `declarations` cuts it up, and `survey` does so for
a source and its headers. `host_types` finds what only host code can use, `reach` what device code
needs, and `device_code` blanks the rest. `prologue` adds what nvcc would have included, `missing`
finds what a header that is not there may have decided, and `hints` explains errors.
`grid_axes`, `statics` and `variable_writes` answer other questions from the same reading.
"""
