"""Sweeps over several devices, on this machine or on a Dask cluster."""
