"""What both devices' compilers share: programs, headers, debug information and the disk cache."""
