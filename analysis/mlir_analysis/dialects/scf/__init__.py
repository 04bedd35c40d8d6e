"""The scf dialect."""

from mlir_analysis.dialects.scf import branches, loops, parallel

__all__ = ["branches", "loops", "parallel"]
