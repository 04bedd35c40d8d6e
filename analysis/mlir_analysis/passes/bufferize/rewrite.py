"""Rewrites one function from tensors to memrefs."""

from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.bufferize import boundaries, lower_compute, lower_control, lower_data
from mlir_analysis.passes.bufferize.lowering import Lowering, Rule
from mlir_analysis.passes.framework import PassContext
from mlir_analysis.passes.one_shot.model import is_tensor

_RULES: dict[str, Rule] = {
    **lower_data.RULES,
    **lower_compute.RULES,
    **lower_control.RULES,
    "func.call": boundaries.lower_call,
    "func.return": boundaries.lower_return,
}


def rewrite(ctx: PassContext, function: Op) -> bool:
    facts = ctx.analyze(function, upstream=False)
    if facts.obstacle is not None:
        ctx.skip(*facts.obstacle)
        return boundaries.adapt_calls(facts.callees, facts.graph.calls)
    if not facts.graph.tensors:
        return boundaries.convert_signature(function, None)
    boundaries.convert_signature(function, facts.summary)
    state = Lowering(ctx, facts, _rule_for)
    for region in function.regions:
        state.region(region, lambda entry: boundaries.bind_arguments(state, entry))
    state.finish()
    return True


def _rule_for(op: Op) -> Rule:
    if op.kind in _RULES:
        return _RULES[op.kind]
    if op.definition.structured:
        return lower_data.on_buffers
    if op.kind == "arith.select" and not is_tensor(op.operands[0]):
        return lower_data.select_buffer
    return lower_compute.elementwise if op.has(Trait.ELEMENTWISE) else lower_data.keep_tensors
