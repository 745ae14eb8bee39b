"""Nsight Compute's reports and CSV exports, as profiles with our own causes."""
