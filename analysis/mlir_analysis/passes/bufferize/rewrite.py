"""Rewrites one function from tensors to memrefs."""

from mlir_analysis.assembly.constraints import constraint
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.definition import Trait
from mlir_analysis.passes.bufferize import boundaries, lower_compute, lower_control, lower_data
from mlir_analysis.passes.bufferize.lowering import Lowering, Rule, buffer_type
from mlir_analysis.passes.framework import PassContext

# The ops that have a buffer form of their own. The others get that of their kind.
_RULES: dict[str, Rule] = lower_data.RULES | lower_compute.RULES
_BY_TRAIT: dict[int, Rule] = {
    Trait.RETURN: boundaries.lower_return,
    Trait.PARALLEL: lower_control.forall,
    Trait.CARRIES: lower_control.loop,
    Trait.MASKS: lower_data.mask,
    Trait.CHOICE: lower_control.choice,
    Trait.DIM: lower_data.size_query,
    Trait.SHAPE_ONLY: lower_data.rank,
    Trait.CAST: lower_data.cast,
    Trait.EMPTY: lower_data.empty,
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
    definition = op.definition
    if op.has(Trait.IMPORTED):
        return lower_data.in_destinations
    if op.kind in _RULES:
        return _RULES[op.kind]
    if definition.structured:
        return lower_data.on_buffers
    for trait, rule in _BY_TRAIT.items():
        if op.has(trait):
            return rule
    if definition.callee:
        return boundaries.lower_call
    if definition.extracts_from:
        return lower_data.extract_slice
    if definition.inserts:
        return lower_data.materialize if op.has(Trait.COPIES) else lower_data.insert_slice
    if definition.operation == "select" and not is_tensor(op.operands[0]):
        return lower_data.select_buffer
    if definition.operation or op.has(Trait.ELEMENTWISE):
        return lower_compute.elementwise
    if _takes_buffers(op):
        return lower_data.on_buffers
    return lower_data.in_destinations if definition.destinations else lower_data.keep_tensors


def _takes_buffers(op: Op) -> bool:
    """Whether it declares that it reads or writes each of these tensors as a memref too."""
    definition = op.definition
    return any(map(is_tensor, op.operands)) and all(
        group.name in definition.reads + definition.writes
        and constraint(group.constraint).holds(buffer_type(value.type))
        for group in definition.operands
        for value in op.group(group.name)
        if is_tensor(value)
    )
