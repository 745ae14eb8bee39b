"""`wb.tune_over`: a few configs, and the rule that picks among them by problem size."""
