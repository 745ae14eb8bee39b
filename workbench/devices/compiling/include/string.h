// What a kernel needs from this header is built in on both devices.
