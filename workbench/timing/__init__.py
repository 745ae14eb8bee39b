"""`wb.measure` and Replay: takes samples of any work, and decides when there are enough."""
