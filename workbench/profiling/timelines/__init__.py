"""`wb.timeline`, and the events that come from the host and not from a device."""
