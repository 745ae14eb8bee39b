"""CUDA's stream capture modes."""

from enum import IntEnum


class CaptureMode(IntEnum):
    """Which threads may make unsafe calls, such as `device.allocate`, during a capture.

    Under `GLOBAL` none may. Under `THREAD_LOCAL` all but the capturing thread may. Under
    `RELAXED` all may. Synchronizing the device invalidates a capture in every mode.
    """

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2
