"""Captures work into a graph whose nodes can be edited."""
