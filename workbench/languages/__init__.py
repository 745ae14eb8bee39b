"""Kernel languages. Nothing above this package asks which one a kernel is written in."""
