"""Signatures, calls and returns.

An argument is borrowed, and may have any strides. A result is either a view of arguments, again
with any strides, or a new contiguous buffer that the caller must free.
"""

from __future__ import annotations

from mlir_analysis.dialects.emit import Emitter
from mlir_analysis.dialects.memref import layouts
from mlir_analysis.ir.attributes import UNIT
from mlir_analysis.ir.bufferization import is_tensor
from mlir_analysis.ir.control import is_call
from mlir_analysis.ir.core import Block, Op, Value
from mlir_analysis.ir.types import FunctionType, MemRefType, TensorType, Type
from mlir_analysis.passes.bufferize.lower_data import as_tensor, keep_tensors
from mlir_analysis.passes.bufferize.lowering import Lowering, buffer_type, retyped
from mlir_analysis.passes.bufferize.ownership import Buffer
from mlir_analysis.passes.framework import BUFFERIZE
from mlir_analysis.passes.one_shot.calls import BUFFER_LAYOUT, Callees
from mlir_analysis.passes.one_shot.model import Summary, argument_attr
from mlir_analysis.passes.one_shot.obstacles import tensors_in


def argument_type(function: Op | None, position: int, type_: Type) -> MemRefType:
    plain = buffer_type(type_)
    layout = argument_attr(function, position, BUFFER_LAYOUT) if function else None
    if layout is not None and plain.ranked:
        stated = MemRefType(plain.shape, plain.element, layout)
        if layouts.strides_of(stated) is not None:
            return stated
    return layouts.with_dynamic_layout(plain)


def lenders(summary: Summary | None, position: int) -> list[int]:
    """The arguments that a result is a view of; none if it is a new buffer."""
    return sorted(a for a, result in (summary.returns if summary else ()) if result == position)


def result_type(summary: Summary | None, position: int, type_: Type) -> MemRefType:
    plain = buffer_type(type_)
    return layouts.with_dynamic_layout(plain) if lenders(summary, position) else plain


def convert_signature(function: Op, summary: Summary | None) -> bool:
    old = function.attrs.get("function_type")
    if not tensors_in(old):
        return False
    function.set_attr("function_type", _signature(function, summary))
    return True


def _signature(function: Op, summary: Summary | None) -> FunctionType:
    old = function.attr("function_type", FunctionType)
    inputs, results = enumerate(old.inputs), enumerate(old.results)
    return FunctionType(
        (argument_type(function, i, t) if isinstance(t, TensorType) else t for i, t in inputs),
        (result_type(summary, i, t) if isinstance(t, TensorType) else t for i, t in results),
    )


def bind_arguments(state: Lowering, entry: Block) -> None:
    for argument in filter(is_tensor, list(entry.args)):
        type_ = argument_type(entry.parent, argument.index, argument.type)
        state.buffers[argument] = Buffer(retyped(argument, type_))


def lower_return(state: Lowering, b: Emitter, op: Op) -> None:
    summary = state.facts.summary
    for position, value in enumerate(op.operands):
        if is_tensor(value):
            buffer = state.buffer(b, value)
            if not lenders(summary, position):
                buffer = state.hand_over(b, buffer, op)
            type_ = result_type(summary, position, value.type)
            op.set_operand(position, state.cast(b, buffer, type_).value)


def lower_call(state: Lowering, b: Emitter, op: Op) -> None:
    callees = state.facts.callees
    if callees.keeps_tensors(op):
        _call_on_tensors(state, b, op)
        return
    declaration, summary = callees.of(op).declaration, callees.lowered(op)
    types = [value.type for value in op.operands]
    passed = {i: state.operand(b, op, i) for i, v in enumerate(op.operands) if is_tensor(v)}
    for position, buffer in passed.items():
        given = state.conform(b, buffer, argument_type(declaration, position, types[position]))
        passed[position] = buffer if given.site is buffer.site else given
        op.set_operand(position, given.value)
    for result in filter(is_tensor, list(op.results)):
        returned = retyped(result, result_type(summary, result.index, result.type))
        viewed = lenders(summary, result.index)
        if not viewed or summary is None:
            state.buffers[result] = state.own(returned)
        elif (viewed[0], result.index) in summary.equivalent and types[viewed[0]] is result.type:
            state.buffers[result] = passed[viewed[0]]  # Whose layout may be better known.
        else:
            roots = frozenset().union(*(passed[position].roots for position in viewed))
            state.buffers[result] = Buffer(returned, roots=roots)


def _call_on_tensors(state: Lowering, b: Emitter, op: Op) -> None:
    """Its results may be views of anything, so they are copied while the operands still live."""
    made = b.clone(op)
    keep_tensors(state, Emitter.before(made, BUFFERIZE), made)
    results: list[Buffer | Value] = [
        state.duplicate(b, state.buffers[r]) if is_tensor(r) else r for r in made.results
    ]
    state.replace(op, *results)


def adapt_calls(callees: Callees, calls: list[Op]) -> bool:
    """In a function that keeps its tensors, follow the callees that lose theirs."""
    changed = False
    for op in calls:
        declaration = callees.of(op).declaration
        if declaration is None or not tensors_in(declaration.attrs.get("function_type")):
            continue
        if callees.keeps_tensors(op):
            continue
        changed, summary = True, callees.lowered(op)
        before, after = Emitter.before(op, BUFFERIZE), Emitter.after(op, BUFFERIZE)
        if not is_call(op):
            old, new = op.result, retyped(op.result, _signature(declaration, summary))
            cast = after.op("builtin.unrealized_conversion_cast", [old.type], inputs=[new])
            old.replace_uses(cast.result)
        for position, value in enumerate(op.operands):
            if is_tensor(value):
                type_ = argument_type(declaration, position, value.type)
                only_reads = summary is not None and position not in summary.writes
                attrs = {"read_only": UNIT} if only_reads else {}
                made = before.op("bufferization.to_buffer", [type_], attrs, tensor=value)
                op.set_operand(position, made.result)
        for result in filter(is_tensor, list(op.results)):
            returned = retyped(result, result_type(summary, result.index, result.type))
            result.replace_uses(as_tensor(after, returned, result))
    return changed
