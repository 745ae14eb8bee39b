"""The base classes of ctypes' values. Python documents them, so they need no version check."""

import ctypes

SimpleValue = ctypes._SimpleCData
PointerValue = ctypes._Pointer
