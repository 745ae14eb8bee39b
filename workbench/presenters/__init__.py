"""One module for each type of result: its text, DataFrame, plots, panel and workbench entry.

`presenter` has the interface and the registry. Every module in this folder is found by itself.
"""
