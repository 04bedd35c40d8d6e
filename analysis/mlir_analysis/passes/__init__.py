"""Transformations of one function at a time, and the cached pipeline that runs them."""
