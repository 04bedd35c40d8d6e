"""The vector dialect, and the helpers that passes and code generation use."""

from mlir_analysis.dialects.vector import casts, history, memory  # noqa: F401
from mlir_analysis.dialects.vector.elements import position_of
from mlir_analysis.dialects.vector.masks import masked_op
from mlir_analysis.dialects.vector.reductions import (
    combining_kind,
    combining_op,
    contraction_iterators,
    contraction_maps,
    contraction_sizes,
)
from mlir_analysis.dialects.vector.transfers import in_bounds, permutation_map, transferred_type

__all__ = [
    "combining_kind", "combining_op", "contraction_iterators", "contraction_maps",
    "contraction_sizes", "in_bounds", "masked_op", "permutation_map", "position_of",
    "transferred_type",
]  # fmt: skip
