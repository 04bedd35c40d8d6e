"""Calls, printing, and the ops that only say something about their operands."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.codegen.buffers import Lowered, flatten, part_types, unflatten
from mlir_analysis.codegen.builder import Code
from mlir_analysis.codegen.host_calls import PUNCTUATION, UI64, notify, record_of
from mlir_analysis.codegen.lowering import Lowering, Results, keyword, lowers
from mlir_analysis.codegen.program import Action, Event
from mlir_analysis.codegen.values import POINTER, Val
from mlir_analysis.ir.core import Op
from mlir_analysis.ir.types import I1, INDEX, FunctionType


def return_type(type_: FunctionType) -> str:
    return f"{{{', '.join(p.type for result in type_.results for p in part_types(result))}}}"


def call_function(
    code: Code, callee: Val, type_: FunctionType, arguments: Sequence[Lowered]
) -> list[Lowered]:
    returns = return_type(type_)
    listed = ", ".join(str(part) for argument in arguments for part in flatten(argument))
    packed = code.emit(POINTER, 0, f"call {returns} {callee.ref}({listed})")
    likes = [part for result in type_.results for part in part_types(result)]
    parts = (
        code.emit(like.element, like.lanes, f"extractvalue {returns} {packed.ref}, {index}")
        for index, like in enumerate(likes)
    )
    return [unflatten(result, parts) for result in type_.results]


@lowers("func.call", "func.call_indirect", "util.call")
def _call(code: Lowering, op: Op) -> Results:
    if op.kind != "func.call_indirect":
        callee, operands = code.symbols.address(code.symbols.find(op, "callee")), op.operands
    else:
        callee, operands = code.val(op.operands[0]), op.operands[1:]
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
