"""The tools behind a panel's buttons: Replay, Check, Trace, Tune, and the timing of nodes."""
