"""Drives the user's own compiler. `driver` is the entry point."""
