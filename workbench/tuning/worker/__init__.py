"""Runs trials in a worker process, so that a bad config cannot harm the notebook."""
