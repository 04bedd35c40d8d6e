"""Tells a read whose value matters from one that only moves data, or may be thrown away."""

from __future__ import annotations

from collections.abc import Sequence

from mlir_analysis.buffers.aliases import Aliases, is_buffer, is_select
from mlir_analysis.ir.control import is_masked
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import Trait
from mlir_analysis.ir.interfaces import as_structured
from mlir_analysis.ir.types import TensorType

_MAX_VALUES = 200
# Code that packs small values sets some bits of an element, and leaves the others undefined.
_BITWISE = ("andi", "ori")
_OVERWRITES = ("assign", *_BITWISE)


def reads_for_use(op: Op, index: int, aliases: Aliases) -> bool:
    """Whether the op surely reads this buffer or tensor, and something depends on what it got."""
    definition, operand = op.definition, op.operands[index]
    if op.has(Trait.UNMODELLED):
        return False
    if nest := as_structured(op):
        if not nest.reads(index) or moved_to(op, index):
            return False
        payload = nest.payload()
        is_input = index < len(nest.inputs)
        if index >= len(payload.args) or not (is_input or _is_computed_with(payload.args[index])):
            return False
        return _matters(payload.args[index], aliases, op)
    if op.has(Trait.COPIES):
        return index == 0 and is_buffer(operand)
    if op.has(Trait.ATOMIC):
        if op.regions:
            return _matters(op.body.args[0], aliases, op)
        return op.definition.combines is not None and op.definition.combines(op) not in _OVERWRITES
    if definition.accessed:
        access = definition.accessed(op)
        is_load = not (definition.writes or definition.destinations) and not is_masked(op)
        return (
            is_load
            and access is not None
            and access.operand is operand
            and _matters(op.result, aliases)
        )
    is_arithmetic = op.has(Trait.ELEMENTWISE) and _is_strict(op, index)
    return is_arithmetic and any(_matters(result, aliases) for result in op.results)


def moved_to(op: Op, index: int) -> Sequence[Value]:
    """The tensors that hold nothing but elements of this operand."""
    if not op.results or not isinstance(op.result.type, TensorType):
        return ()
    if op.definition.view_of:
        return op.results if index == 0 else ()
    nest = as_structured(op)
    if nest is None or index >= len(nest.inputs) or not nest.reads(index):
        return ()
    payload = nest.payload()
    if payload.last is None or index >= len(payload.args) or _is_computed_with(payload.args[index]):
        return ()
    yielded = zip(op.results, payload.last.operands, strict=False)
    return [result for result, value in yielded if value is payload.args[index]]


def _is_computed_with(argument: Value) -> bool:
    return any(not user.has(Trait.TERMINATOR) for user in argument.users)


def _is_strict(op: Op, index: int) -> bool:
    """Whether an undefined operand makes the op's results undefined."""
    if op.has(Trait.UNMODELLED | Trait.SHAPE_ONLY | Trait.REARRANGES):
        return False
    if is_select(op):
        return index == 0
    return op.definition.operation not in _BITWISE


def _matters(start: Value, aliases: Aliases, owner: Op | None = None) -> bool:
    """Whether it is sure to reach a side effect, a return, or a used result of `owner`."""
    seen, pending = {start}, [start]
    while pending and len(seen) < _MAX_VALUES:
        value = pending.pop()
        for op, index in value.uses():
            if not _is_strict(op, index) or _is_conditional(op, value):
                continue
            later: Sequence[Value] = op.results
            if op.has(Trait.TERMINATOR | Trait.CARRIES) and not op.has(Trait.RETURN):
                edges = aliases.edges_from(op)
                later = [to for e in edges or () for i, to in e.passes() if i == index]
                if edges is None and _is_kept(op, index, owner):
                    return True
                if edges is not None and not later:
                    return True  # It decides where control goes.
            elif op.has(Trait.RETURN) or not op.has(Trait.PURE) or _makes_a_tensor(op):
                return True
            pending += (each for each in later if each not in seen)
            seen.update(later)
    return False


def _is_kept(terminator: Op, index: int, owner: Op | None) -> bool:
    holder = terminator.parent or owner
    results = holder.results if holder else []
    return index >= len(results) or bool(results[index].users)


def _makes_a_tensor(op: Op) -> bool:
    return any(isinstance(result.type, TensorType) and result.users for result in op.results)


def _is_conditional(user: Op, value: Value) -> bool:
    op: Op | None = user
    while op is not None and op.block is not None and op.block is not value.block:
        if op.block.region is (value.block and value.block.region):
            return True
        op = op.parent
        if op is not None and op.has(Trait.CHOICE):
            return True
    return False
