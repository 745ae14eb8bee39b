"""Works out what a timeline shows from its events, wherever they were recorded."""
