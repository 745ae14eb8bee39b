"""Triton's private names, and the patches that make its interpreter compute as a GPU does.

They are for the tested versions only, which `wb.kernel`, the hooks and `Interpreter` check first.
"""
