"""`wb.lift`: takes one kernel out of a running program, as a launch that has been verified."""
