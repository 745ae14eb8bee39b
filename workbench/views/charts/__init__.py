"""What each plot shows, worked out once, and two ways to draw it: SVG and matplotlib."""
