"""What the dialects of tensors and buffers share: slices, reshapes and common checks."""

from mlir_analysis.dialects.shaped import newer

__all__ = ["newer"]
