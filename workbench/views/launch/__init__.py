"""Tables and text about a launch: its threads, arrays, resources and changes."""
