"""Rewrites tensors to memrefs, as the analysis in `one_shot` has decided."""

from mlir_analysis.ir.core import Op
from mlir_analysis.passes.framework import BUFFERIZE, Pass, PassContext


def run(ctx: PassContext, function: Op) -> bool:
    from mlir_analysis.passes.bufferize.rewrite import rewrite  # Lint needs only the analysis.

    return rewrite(ctx, function)


PASS = Pass(
    BUFFERIZE,
    "Replace tensors with buffers, updating in place where that is safe, and free the new buffers.",
    run,
)
