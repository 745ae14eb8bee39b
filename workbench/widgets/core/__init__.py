"""What every panel is built from: parts, events, tables, tasks and the widget itself."""
