"""The affine dialect."""

from mlir_analysis.dialects.affine import arithmetic, control, memory, parallel

__all__ = ["arithmetic", "control", "memory", "parallel"]
