"""Spaces of configs, and sweeps over them."""
