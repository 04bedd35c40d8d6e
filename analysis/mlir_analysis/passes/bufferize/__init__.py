"""One-shot bufferization: an analysis of what can be updated in place, and a rewrite to memrefs."""

from mlir_analysis.ir.core import Op
from mlir_analysis.passes.bufferize.calls import Callees
from mlir_analysis.passes.bufferize.facts import Facts
from mlir_analysis.passes.bufferize.obstacles import unknown_op
from mlir_analysis.passes.framework import BUFFERIZE, Pass, PassContext


def analyze(ctx: PassContext, function: Op) -> Facts:
    facts = Facts(function, Callees(ctx))
    if facts.unknown_op is not None:
        ctx.skip(*unknown_op(facts.unknown_op))
    return facts


def run(ctx: PassContext, function: Op) -> bool:
    from mlir_analysis.passes.bufferize.rewrite import rewrite  # Lint needs only the analysis.

    return rewrite(ctx, function)


PASS = Pass(
    BUFFERIZE,
    "Replace tensors with buffers, updating in place where that is safe, and free the new buffers.",
    run,
    analyze=analyze,
)
