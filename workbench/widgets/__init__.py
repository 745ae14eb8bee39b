"""Live notebook panels."""
