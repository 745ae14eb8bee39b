"""The values that describe a launch: its config, signature, packet and bounds."""
