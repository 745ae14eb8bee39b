"""Every use of another library's private names, each behind a check of its version."""
