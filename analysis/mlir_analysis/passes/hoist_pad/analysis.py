"""Whether a pad can leave its loops, and if not, which op is to blame. It changes nothing."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from mlir_analysis.dialects.tensor.creation import padding_value
from mlir_analysis.ir.core import Op, Value
from mlir_analysis.ir.definition import OpDef, Trait
from mlir_analysis.ir.dominance import is_defined_outside
from mlir_analysis.ir.interfaces import effects, has_no_effects, slice_of, values_used
from mlir_analysis.ir.types import INDEX, UNKNOWN, ShapedType
from mlir_analysis.passes.index_forms import same_slice


class Reason(StrEnum):
    # Faults of the index math. Where it has several, the first of these is reported.
    MEMORY_EFFECT = "memory-effect"
    REGION = "region"
    NON_INDEX_OPERAND = "non-index-operand"
    LOOP_CARRIED_INDEX = "loop-carried-index"

    NON_CONSTANT_VALUE = "non-constant-value"
    NOT_A_SLICE = "not-a-slice"
    SOURCE_IN_LOOP = "source-in-loop"
    EMPTY_BACKWARD_SLICE = "empty-backward-slice"
    NO_LOOP = "no-loop"


class Refusal(NamedTuple):
    reason: Reason | None  # None if we can't tell that MLIR would refuse too.
    blamed: list[Op]  # The first is the one that the reason is about.
    value: Value | None = None
    loop: Op | None = None  # The outermost loop to leave.


class Hoistable(NamedTuple):
    pad: Op
    loops: list[Op]  # Outermost first.
    chain: IndexChain


class IndexChain:
    """The ops within a loop nest that some indices are computed by."""

    def __init__(self, loops: list[Op]) -> None:
        self._loops = loops
        self._seen: set[Value] = set()
        self.ops: dict[Op, None] = {}
        self.packing_loops: set[Op] = set()  # Those whose variable is used.
        self.faults: list[tuple[Reason | None, Op, Value]] = []

    def add(self, values: Iterable[Value]) -> None:
        pending = list(values)[::-1]
        while pending:
            value = pending.pop()
            if value in self._seen or is_defined_outside(value, self._loops[0]):
                continue
            self._seen.add(value)
            pending += self._visit(value)

    def _visit(self, value: Value) -> list[Value]:
        op = value.op
        if op is None:
            loop = value.block.parent if value.block else None
            assert loop is not None
            if value.index:
                self.faults.append((Reason.LOOP_CARRIED_INDEX, loop, value))
                return []
            self.packing_loops.add(loop)
            return loop.operands[:3]
        self.ops[op] = None
        if any(inner.has(Trait.OPAQUE) for inner in op.walk()) or (
            op.has(Trait.IMPORTED) and effects(op).unknown
        ):
            self.faults.append((None, op, value))
        elif not has_no_effects(op):
            self.faults.append((Reason.MEMORY_EFFECT, op, value))
        elif op.regions:
            self.faults.append((Reason.REGION, op, value))
        elif any(v.type is not INDEX and v.type is not UNKNOWN for v in op.operands):
            self.faults.append((Reason.NON_INDEX_OPERAND, op, value))
        return [v for v in op.operands if not isinstance(v.type, ShapedType)]


def is_pad(definition: OpDef) -> bool:
    return definition.name == "tensor.pad" and not definition.traits & Trait.OPAQUE


def analyze_pad(pad: Op, depth: int) -> Hoistable | Refusal:
    loops: list[Op] = []
    for holder in pad.ancestors():
        if holder.kind != "scf.for" or len(loops) == depth:
            break
        loops.insert(0, holder)
    if not loops:
        return Refusal(Reason.NO_LOOP, [pad.parent or pad])
    outermost, padded = loops[0], pad.operands[0]
    if refusal := _check_operands(pad, outermost):
        return refusal
    assert padded.op is not None
    if all(is_defined_outside(value, outermost) for value in values_used(pad)):
        return Refusal(Reason.EMPTY_BACKWARD_SLICE, [pad], padded, outermost)
    chain = IndexChain(loops)
    chain.add(padded.op.operands[1:] + pad.operands[1:])
    if not chain.faults:
        return Hoistable(pad, loops, chain)
    order = [*Reason, None]
    faults = sorted(chain.faults, key=lambda fault: order.index(fault[0]))
    return Refusal(faults[0][0], [op for _, op, _ in faults], faults[0][2], outermost)


def _check_operands(pad: Op, loop: Op) -> Refusal | None:
    padded, fill = pad.operands[0], padding_value(pad)
    slice_op = padded.op
    if slice_op is None or not slice_op.definition.extracts_from:
        return _refuse(Reason.NOT_A_SLICE, padded, pad, loop)
    if not is_defined_outside(slice_op.operands[0], loop):
        reason = None if _is_updated_in_place(slice_op, loop) else Reason.SOURCE_IN_LOOP
        return Refusal(reason, [slice_op], slice_op.operands[0], loop)
    if fill is None:
        return Refusal(None, [pad])
    if fill.op is None or not fill.op.has(Trait.CONSTANT):
        return _refuse(Reason.NON_CONSTANT_VALUE, fill, pad, loop)
    return None


def _is_updated_in_place(slice_op: Op, loop: Op) -> bool:
    """Whether every step takes the same part of an iter_arg and puts it back.

    MLIR then carries the padded part through the loop. We don't, since the padding would hold
    the previous step's values.
    """
    carried, *indices = slice_op.operands
    if carried.owner_block is not loop.body or not all(
        is_defined_outside(v, loop) for v in indices
    ):
        return False
    insert = loop.body.terminator.operands[carried.index - 1].op
    return (
        insert is not None
        and insert.definition.inserts is not None
        and insert.operands[1] is carried
        and same_slice(slice_of(slice_op), slice_of(insert))
    )


def _refuse(reason: Reason, value: Value, pad: Op, loop: Op) -> Refusal:
    """A value that is defined out of our sight may be just what is needed."""
    is_unknown = value.block is None or (value.op is not None and value.op.has(Trait.UNMODELLED))
    return Refusal(None if is_unknown else reason, [value.op or pad], value, loop)
