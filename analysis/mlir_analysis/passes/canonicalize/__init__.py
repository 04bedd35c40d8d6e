"""Folds constants, simplifies index math, shapes and control flow, and drops dead code."""

from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.canonicalize import control, scalars, shapes
from mlir_analysis.passes.canonicalize.driver import Pattern, Rewriter
from mlir_analysis.passes.framework import Pass, PassContext

_BY_KIND = shapes.PATTERNS | control.PATTERNS


_BY_TRAIT: dict[int, Pattern] = {
    Trait.DIM: shapes.fold_dim,
    Trait.CAST: shapes.fold_cast,
    Trait.RESHAPE: shapes.fold_reshape,
    Trait.EMPTY: shapes.fold_empty,
    Trait.ASSERT: scalars.drop_true_assertion,
}


def _pattern_for(op: Op) -> Pattern | None:
    definition = op.definition
    if op.has(Trait.UNMODELLED):
        return None
    if definition.structured:
        return shapes.absorb_casts
    if definition.operation:
        return scalars.fold
    if definition.reduces_map:
        return scalars.compose
    if definition.inserts and not op.has(Trait.COPIES):
        return shapes.fold_insert_slice
    if definition.extracts_from and is_tensor(op.result):
        return shapes.fold_extract_slice
    by_trait = (pattern for trait, pattern in _BY_TRAIT.items() if op.has(trait))
    return _BY_KIND.get(op.kind) or next(by_trait, None)


def _run(ctx: PassContext, function: Op) -> bool:
    return Rewriter(ctx.name, _pattern_for).run(function)


PASS = Pass("canonicalize", "Fold constants, simplify, and drop dead code.", _run)
