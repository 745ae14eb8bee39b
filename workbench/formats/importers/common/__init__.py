"""What importers share, whether they read JSON or tables."""
