"""The course of one sweep: compiling ahead, trials, pruning and the finals."""
