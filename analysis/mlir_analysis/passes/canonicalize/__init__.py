"""Folds constants, simplifies index math, shapes and control flow, and drops dead code."""

from mlir_analysis.ir.core import Op
from mlir_analysis.passes.canonicalize import control, scalars, shapes
from mlir_analysis.passes.canonicalize.driver import Pattern, Rewriter
from mlir_analysis.passes.framework import Pass, PassContext

_BY_KIND = scalars.PATTERNS | shapes.PATTERNS | control.PATTERNS


def _pattern_for(op: Op) -> Pattern | None:
    if op.definition.structured:
        return shapes.absorb_casts
    return _BY_KIND.get(op.kind) or (
        scalars.fold if op.kind.startswith(("arith.", "index.")) else None
    )


def _run(ctx: PassContext, function: Op) -> bool:
    return Rewriter(ctx.name, _pattern_for).run(function)


PASS = Pass("canonicalize", "Fold constants, simplify, and drop dead code.", _run)
