"""Dialect files on disk: making them with `llvm-tblgen`, loading them, finding their sources."""
