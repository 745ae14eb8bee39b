"""`wb.autotune`: kernels that tune themselves once for each key."""
