"""The memref dialect."""

from mlir_analysis.dialects.memref import access, allocation, atomics, dma, globals_, old, views

__all__ = ["access", "allocation", "atomics", "dma", "globals_", "old", "views"]
