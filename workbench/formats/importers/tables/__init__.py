"""The rules that readers of CSV files and DataFrames share. docs/reading.md states them."""
