"""The linalg dialect, and the helpers that passes and code generation use."""

from mlir_analysis.dialects.linalg import composite, history, named, pointwise, shorthand  # noqa: F401
from mlir_analysis.dialects.linalg.generic import generic_attrs
from mlir_analysis.dialects.linalg.packing import Packing, packing_of
from mlir_analysis.dialects.linalg.structure import loop_sources, operand_shape, scalar_type

__all__ = ["Packing", "generic_attrs", "loop_sources", "operand_shape", "packing_of", "scalar_type"]
