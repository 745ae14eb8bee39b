"""Tables and charts as plain data, and their HTML, SVG, text and figures. No widget code."""
