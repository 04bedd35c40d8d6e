"""Whole documents: text to linked IR, kept up to date through edits."""
