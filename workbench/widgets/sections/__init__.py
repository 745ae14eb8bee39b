"""The parts that several panels share: a launch's editors and tabs, and a sweep's results."""
