"""Runs the command that `reduce` keeps failing."""
