"""The tensor dialect."""

from mlir_analysis.dialects.tensor import creation, elements, reshapes, slices

__all__ = ["creation", "elements", "reshapes", "slices"]
