"""Warp's private names. Importing these modules does not import Warp.

All but `arrays` are for the tested versions only, which `wb.kernel` and the hooks check first.
"""
