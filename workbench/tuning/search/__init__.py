"""Spaces of configs, and which config to try next."""
