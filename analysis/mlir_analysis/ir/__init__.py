"""Ops, values, types and attributes, and the questions that can be asked of them."""
