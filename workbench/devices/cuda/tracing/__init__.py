"""Records when every kernel, copy and fill runs, and the calls behind them, through CUPTI."""
