"""What the tools give back: timings, sweeps, comparisons, findings and traces."""
