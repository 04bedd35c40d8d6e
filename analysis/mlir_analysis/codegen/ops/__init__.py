"""One module for each family of ops. Importing it enters its rules in the table."""

from mlir_analysis.codegen.ops import (
    affine,
    allocation,
    arith,
    calls,
    control,
    dma,
    iree_moves,
    iree_numerics,
    iree_ordering,
    linalg,
    linalg_composites,
    math,
    memory,
    vector_memory,
    vector_reductions,
    vector_shapes,
    vector_transfers,
    views,
)

__all__ = [
    "affine", "allocation", "arith", "calls", "control", "dma", "iree_moves", "iree_numerics",
    "iree_ordering", "linalg", "linalg_composites", "math", "memory", "vector_memory",
    "vector_reductions", "vector_shapes", "vector_transfers", "views",
]  # fmt: skip
