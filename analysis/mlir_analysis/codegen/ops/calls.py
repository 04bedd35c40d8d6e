"""Calls, printing, and the ops that only say something about their operands."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.codegen.buffers import Lowered, flatten, part_types, unflatten_all
from mlir_analysis.codegen.host_calls import PUNCTUATION, UI64, external, notify, record_of
from mlir_analysis.codegen.lowering import Lowering, Results, keyword, lowers
from mlir_analysis.codegen.program import Action, Event
from mlir_analysis.codegen.sanitizer.records import PRINTED
from mlir_analysis.codegen.values import POINTER, Val
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.interfaces import symbol_name
from mlir_analysis.ir.types import I1, INDEX, FunctionType
from mlir_analysis.passes.one_shot.calls import has_body


def return_type(type_: FunctionType) -> str:
    return f"{{{', '.join(p.type for result in type_.results for p in part_types(result))}}}"


def call_function(
    code: Lowering, callee: Val, type_: FunctionType, arguments: Sequence[Lowered]
) -> list[Lowered]:
    returns, passed = return_type(type_), [part for each in arguments for part in flatten(each)]
    code.send(passed)
    packed = code.emit(POINTER, 0, f"call {returns} {callee.ref}({', '.join(map(str, passed))})")
    likes = [part for result in type_.results for part in part_types(result)]
    parts = [
        code.emit(like.element, like.lanes, f"extractvalue {returns} {packed.ref}, {index}")
        for index, like in enumerate(likes)
    ]
    code.receive(parts)
    return unflatten_all(type_.results, parts)


@lowers("func.call", "util.call")
def _call(code: Lowering, op: Op) -> Results:
    callee, arguments = code.symbols.find(op, "callee"), code.get_all(op.operands)
    type_ = FunctionType((v.type for v in op.operands), (v.type for v in op.results))
    if code.module.options.sanitize and not has_body(callee):  # So that the call takes the blame.
        return external(symbol_name(callee) or "", type_)(code, arguments)
    return call_function(code, code.symbols.address(callee), type_, arguments)


@lowers("func.call_indirect")
def _call_indirect(code: Lowering, op: Op) -> Results:
    callee, operands = code.val(op.operands[0]), op.operands[1:]
    code.decide(callee)
    type_ = FunctionType((v.type for v in operands), (v.type for v in op.results))
    return call_function(code, callee, type_, code.get_all(operands))


@lowers("func.constant")
def _function_address(code: Lowering, op: Op) -> Results:
    return code.symbols.address(code.symbols.find(op, "value"))


@lowers("vector.print")
def _print(code: Lowering, op: Op) -> Results:
    text = op.str_attr("stringLiteral")
    if text is None:
        text = PUNCTUATION[keyword(op, "punctuation", "newline")]
    if not op.operands:
        notify(code, Event(Action.PRINT_TEXT, text=text))
        return None
    [source] = op.operands
    element = UI64 if source.type.element is INDEX else source.type.element
    value = code.val(source)
    element = I1 if value.element is I1 else element  # Even `si1` prints as 0 or 1.
    code.inspect(value, source.type, PRINTED)
    record = record_of(code, value, source.type)
    is_rankless_vector = value.lanes and not source.shaped.rank
    if is_rankless_vector:
        notify(code, Event(Action.PRINT_TEXT, text=PUNCTUATION["open"]))
        text = PUNCTUATION["close"] + text
    notify(code, Event(Action.PRINT_VALUE, element, text), record)
    return None


@lowers(
    "memref.assume_alignment",
    "memref.distinct_objects",
    "memref.memory_space_cast",
    "bufferization.to_tensor",
    "bufferization.to_buffer",
    "util.assume.int",
    "util.optimization_barrier",
)
def _identity(code: Lowering, op: Op) -> Results:
    return code.get_all(op.operands)[: len(op.results)]


@lowers("memref.prefetch", "affine.prefetch")
def _nothing(code: Lowering, op: Op) -> Results:
    return None
