"""Decides whether a config computes the right outputs. `verifier.py` lists the checks in order."""
