"""Compiles and runs a function in a child process. Only `job` and `launch` load in the parent."""
