"""The bufferization dialect."""

from mlir_analysis.dialects.bufferization import conversions, ownership

__all__ = ["conversions", "ownership"]
