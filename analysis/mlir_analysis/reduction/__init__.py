"""Shrinks IR of any dialect by editing its text, while a test that the caller gives holds."""
