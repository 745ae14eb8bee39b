"""`wb.autotune`: kernels that tune themselves once for each key. Start at `autotuned.py`."""
