"""The one way in which the worker, the compilers and the device inventory get a process."""
