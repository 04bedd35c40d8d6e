"""The `mlir-analyzer` command. Every Python name in this package is internal."""

__version__ = "0.2.0"
