"""`wb.profile`: collects what `analysis` explains, and tries the remedies that are settings."""
