"""The parts that several panels share: a launch's sections, and the Replay and Tune bars."""
