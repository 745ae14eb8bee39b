"""Hardware counters, stall samples and instruction counts, through CUPTI."""
