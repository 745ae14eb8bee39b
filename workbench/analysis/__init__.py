"""From counters and samples to causes. It computes on plain values, and runs nothing."""
