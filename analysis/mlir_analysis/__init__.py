"""MLIR text and settings in, plain data out. Every Python name in this package is internal."""
